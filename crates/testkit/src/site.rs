//! A web server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Site {
    pub url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// `answer` makes of a path and query the status with any headers, and the body.
    pub fn new(answer: impl Fn(&str) -> (String, Vec<u8>) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            heads: Arc::default(),
        };
        let heads = site.heads.clone();
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            // A browser opens connections that it may never use, so each has a thread.
            for connection in listener.incoming().flatten() {
                let answer = answer.clone();
                let heads = heads.clone();
                std::thread::spawn(move || serve(&connection, &*answer, &heads));
            }
        });
        site
    }

    /// The request line and headers of each request.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn serve(
    mut connection: &TcpStream,
    answer: &dyn Fn(&str) -> (String, Vec<u8>),
    heads: &Mutex<Vec<String>>,
) {
    let mut reader = BufReader::new(connection);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let _ = reader.read_exact(&mut vec![0; length.unwrap_or(0)]);
    let Some(first) = head.first() else { return };
    let (status, body) = answer(first.split(' ').nth(1).unwrap_or_default());
    heads.lock().unwrap().push(head.join("\n"));
    // A client may hang up once it has had enough.
    let _ = connection.write_all(
        &[format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n").into_bytes(), body].concat(),
    );
}
