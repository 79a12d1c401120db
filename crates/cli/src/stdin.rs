//! Piped input, in UTF-8 or else in `CODEAUTO_CLI_CHARSET`.

use std::io::{self, BufRead, Read};

use codeauto_core::internal::host::Host;
use encoding_rs::{Encoding, UTF_8};

use crate::failure::Failure;

const MAX_INPUT_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub struct Stdin {
    fallback: &'static Encoding,
}

impl Stdin {
    pub fn new(host: &Host) -> Result<Self, Failure> {
        let Some(name) = host.variable("CODEAUTO_CLI_CHARSET") else {
            return Ok(Self { fallback: UTF_8 });
        };
        match Encoding::for_label(name.as_bytes()) {
            Some(fallback) => Ok(Self { fallback }),
            None => Err(Failure::Usage(format!(
                "CODEAUTO_CLI_CHARSET: {name} is not a known charset. Try GBK, Big5, Shift_JIS, EUC-KR or UTF-8."
            ))),
        }
    }

    pub async fn read_all(self) -> Result<String, Failure> {
        Ok(self.read(|mut input, bytes| input.read_to_end(bytes)).await?.unwrap_or_default())
    }

    /// The next line without its end, or `None` when there are no more.
    pub async fn read_line(self) -> Result<Option<String>, Failure> {
        let line = self.read(|mut input, bytes| input.read_until(b'\n', bytes)).await?;
        Ok(line.map(|line| line.trim_end_matches(['\r', '\n']).to_owned()))
    }

    async fn read(
        self,
        read: fn(io::Take<io::StdinLock<'_>>, &mut Vec<u8>) -> io::Result<usize>,
    ) -> Result<Option<String>, Failure> {
        let reading = tokio::task::spawn_blocking(move || {
            let mut bytes = Vec::new();
            read(io::stdin().lock().take(MAX_INPUT_BYTES + 1), &mut bytes).map(|_| bytes)
        });
        let bytes = reading.await.map_err(io::Error::other)??;
        if bytes.len() as u64 > MAX_INPUT_BYTES {
            return Err(Failure::Usage(format!(
                "the input is over the limit of {} MiB. Name it as a file instead.",
                MAX_INPUT_BYTES >> 20
            )));
        }
        let encoding = if str::from_utf8(&bytes).is_ok() { UTF_8 } else { self.fallback };
        Ok((!bytes.is_empty()).then(|| encoding.decode(&bytes).0.into_owned()))
    }
}
