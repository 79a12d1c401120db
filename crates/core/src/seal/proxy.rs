//! The only way out of a sealed workspace: an HTTP proxy, and the ports that the user has named.
//!
//! It does not look into a connection, unless that goes to a registry whose login it has to add.

use std::collections::HashMap;
use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use codeauto_sys::lock;
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use reqwest::{Body, Certificate, Client, Url};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tower_service::Service;

use super::network::Network;
use crate::base::address::{host_of, is_private, is_private_host};

/// After a failure to accept, as when too many files are open.
const PAUSE: Duration = Duration::from_millis(50);

/// A command sees such a failure as a connection that closes, or in the text of a reply.
type Failure = Box<dyn Error + Send + Sync>;

/// It has a thread of its own, because a run's thread waits for git.
pub(super) struct Proxy {
    runtime: Handle,
    router: Arc<Router>,
    _stop: DropGuard,
}

struct Router {
    network: Arc<Network>,
    /// One for each origin, which keeps its connections.
    clients: Mutex<HashMap<String, Client>>,
}

impl Proxy {
    pub(super) fn start(network: &Arc<Network>) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let stop = CancellationToken::new();
        let stopped = stop.clone().cancelled_owned();
        std::thread::Builder::new().spawn(move || runtime.block_on(stopped))?;
        let router = Arc::new(Router { network: network.clone(), clients: Mutex::default() });
        Ok(Self { runtime: handle, router, _stop: stop.drop_guard() })
    }

    pub(super) fn serve(&self, listener: std::net::TcpListener) {
        self.accept(listener, Router::serve_proxy);
    }

    /// Leads each connection to the same port of the machine's own loopback.
    pub(super) fn forward(&self, listener: std::net::TcpListener, port: u16) {
        self.accept(listener, move |router, stream| async move {
            let way = router.way_to("localhost", port).await?;
            router.carry(stream, way).await
        });
    }

    fn accept<F: Future<Output = Result<(), Failure>> + Send + 'static>(
        &self,
        listener: std::net::TcpListener,
        handle: impl Fn(Arc<Router>, TcpStream) -> F + Send + 'static,
    ) {
        let router = self.router.clone();
        self.runtime.spawn(async move {
            listener.set_nonblocking(true)?;
            let listener = TcpListener::from_std(listener)?;
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        stream.set_nodelay(true).ok();
                        tokio::spawn(handle(router.clone(), stream));
                    }
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                        return Err::<(), _>(error);
                    }
                    Err(_) => tokio::time::sleep(PAUSE).await,
                }
            }
        });
    }
}

/// Where a connection that is allowed goes.
enum Way {
    Direct(TcpStream),
    /// We take its requests ourselves.
    Registry(Url),
}

/// The reply to a request that goes nowhere.
struct Stopped(StatusCode, String);

impl<E: Into<Failure>> From<E> for Stopped {
    fn from(error: E) -> Self {
        Self(StatusCode::BAD_GATEWAY, error.into().to_string())
    }
}

impl From<Stopped> for Response<Body> {
    fn from(Stopped(status, message): Stopped) -> Self {
        let mut response = Self::new(format!("codeauto: {message}.\n").into());
        *response.status_mut() = status;
        response
    }
}

impl Router {
    async fn serve_proxy(self: Arc<Self>, stream: TcpStream) -> Result<(), Failure> {
        let answer = service_fn(|request| {
            let router = self.clone();
            async move { Ok::<_, Infallible>(router.answer(request).await.unwrap_or_else(Into::into)) }
        });
        Ok(http1::Builder::new()
            .serve_connection(TokioIo::new(stream), answer)
            .with_upgrades()
            .await?)
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Stopped> {
        let is_tunnel = request.method() == Method::CONNECT;
        let target = request.uri().to_string();
        let mut url = Url::parse(&if is_tunnel { format!("https://{target}") } else { target })?;
        let host = host_of(&url);
        let port = url.port_or_known_default().unwrap_or_default();
        let refused = |message| Stopped(StatusCode::FORBIDDEN, message);
        // Even to look a name up would carry it to its owner.
        self.network.check(&host, Some(port), false).map_err(refused)?;
        // What carries a login is encrypted as the user's settings say, however it was asked for.
        if let Some(registry) = self.network.registry_at(&host, port) {
            url = on_registry(registry, request.uri());
        }
        let addresses = self.look_up(&host, port, url.scheme()).await?;
        let is_private =
            is_private_host(&host) || addresses.iter().any(|address| is_private(address.ip()));
        self.network.check(&host, Some(port), is_private).map_err(refused)?;
        if !is_tunnel {
            return self.send(request, url, &addresses).await;
        }
        let way = self.open(&host, port, &addresses).await?;
        tokio::spawn(async move {
            self.carry(TokioIo::new(hyper::upgrade::on(request).await?), way).await
        });
        Ok(Response::new(Body::default()))
    }

    /// Finds none where the user's proxy is to look the name up.
    async fn look_up(
        &self,
        host: &str,
        port: u16,
        scheme: &str,
    ) -> Result<Vec<SocketAddr>, Failure> {
        if self.network.users_proxy.intercept(&uri(scheme, host, port)?).is_some() {
            return Ok(Vec::new());
        }
        Ok(tokio::net::lookup_host((host, port)).await?.collect())
    }

    async fn way_to(&self, host: &str, port: u16) -> Result<Way, Failure> {
        self.network.check(host, Some(port), true)?;
        self.open(host, port, &self.look_up(host, port, "https").await?).await
    }

    async fn open(&self, host: &str, port: u16, addresses: &[SocketAddr]) -> Result<Way, Failure> {
        if let Some(registry) = self.network.registry_at(host, port) {
            return Ok(Way::Registry(registry.clone()));
        }
        let target = uri("https", host, port)?;
        let stream = match self.network.users_proxy.intercept(&target) {
            None => TcpStream::connect(addresses).await?,
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
                return Err("your proxy has to have an http:// address".into());
            }
            Some(proxy) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                tunnel.call(target).await?.into_inner()
            }
        };
        stream.set_nodelay(true)?;
        Ok(Way::Direct(stream))
    }

    async fn carry(
        self: Arc<Self>,
        mut stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        way: Way,
    ) -> Result<(), Failure> {
        const BUFFER: usize = 64 << 10;
        let registry = match way {
            Way::Registry(registry) => registry,
            Way::Direct(mut other) => {
                tokio::io::copy_bidirectional_with_sizes(&mut stream, &mut other, BUFFER, BUFFER)
                    .await?;
                return Ok(());
            }
        };
        match self.network.authority.as_ref().filter(|_| registry.scheme() == "https") {
            Some(authority) => {
                let stream = authority.acceptor_for(&host_of(&registry))?.accept(stream).await?;
                self.serve_registry(stream, &registry).await
            }
            None => self.serve_registry(stream, &registry).await,
        }
    }

    async fn serve_registry(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        registry: &Url,
    ) -> Result<(), Failure> {
        let answer = service_fn(|request: Request<Incoming>| {
            // Whatever host a request names, it goes to the one that was allowed.
            let url = on_registry(registry, request.uri());
            async {
                Ok::<_, Infallible>(self.send(request, url, &[]).await.unwrap_or_else(Into::into))
            }
        });
        Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), answer).await?)
    }

    /// Only a download gets the login, so nothing can be published with it.
    async fn send(
        &self,
        request: Request<Incoming>,
        url: Url,
        addresses: &[SocketAddr],
    ) -> Result<Response<Body>, Stopped> {
        let (head, body) = request.into_parts();
        let mut headers = head.headers;
        for name in [CONNECTION, HOST, PROXY_AUTHORIZATION] {
            headers.remove(name);
        }
        headers.remove("proxy-connection");
        let is_download = head.method == Method::GET || head.method == Method::HEAD;
        if let Some(login) = self.network.login_for(&url).filter(|_| is_download) {
            headers.insert(AUTHORIZATION, HeaderValue::from_str(login)?);
        }
        let mut request =
            self.client_for(&url, addresses)?.request(head.method, url).headers(headers);
        if !is_download {
            request = request.body(Body::wrap(body));
        }
        let mut response = Response::from(request.send().await?);
        *response.version_mut() = head.version;
        Ok(response)
    }

    fn client_for(&self, url: &Url, addresses: &[SocketAddr]) -> Result<Client, reqwest::Error> {
        let origin = url.origin().ascii_serialization();
        if let Some(client) = lock(&self.clients).get(&origin) {
            return Ok(client.clone());
        }
        let mut builder = codeauto_llm::http_client(url);
        if url.scheme() == "https" {
            builder = builder.tls_certs_merge(Certificate::from_pem_bundle(
                self.network.certificates.as_bytes(),
            )?);
        }
        if !addresses.is_empty() {
            builder = builder.resolve_to_addrs(url.host_str().unwrap_or_default(), addresses);
        }
        let client = builder.build()?;
        lock(&self.clients).insert(origin, client.clone());
        Ok(client)
    }
}

fn on_registry(registry: &Url, asked: &Uri) -> Url {
    let mut url = registry.clone();
    url.set_path(asked.path());
    url.set_query(asked.query());
    url
}

fn uri(scheme: &str, host: &str, port: u16) -> Result<Uri, Failure> {
    let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    Ok(format!("{scheme}://{host}:{port}").parse()?)
}
