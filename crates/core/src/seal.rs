//! What an unattended run may reach from one workspace. It is a list of what is allowed, in three parts:
//! files, variables and hosts. All else is out of reach, and what is refused is noted for the user.

mod authority;
mod home;
mod network;
mod proxy;
mod refusals;
mod registries;
mod secrets;
mod variables;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codeauto_sys::fs::resolve;
use codeauto_sys::sandbox::{Backend, Limits, Namespaces, Sealed};

use self::home::Home;
pub use self::network::Grant;
use self::network::Network;
use self::proxy::Proxy;
pub use self::refusals::{Refusal, Refusals};
use self::registries::Registries;
pub(crate) use self::registries::urls_in;
pub use self::registries::without_logins;
pub use self::secrets::{listed_secrets, secrets_in};
pub(crate) use self::variables::is_among;
use crate::base::readable::Readable;
use crate::base::{Host, HostRule};
use crate::permissions::Bounds;
use crate::settings::Settings;

/// The variables whose paths a command has to be able to read.
const SEARCH_PATHS: &str = "CARGO_HTTP_CAINFO CURL_CA_BUNDLE GIT_SSL_CAINFO LD_LIBRARY_PATH NIX_SSL_CERT_FILE \
    NODE_EXTRA_CA_CERTS NODE_PATH PIP_CERT PIP_CONSTRAINT PIP_FIND_LINKS PKG_CONFIG_PATH PYTHONPATH REQUESTS_CA_BUNDLE \
    SSL_CERT_DIR SSL_CERT_FILE";
const SKILLS: [&str; 2] = ["~/.agents/skills", "~/.claude/skills"];

/// What a run knows that its commands need, beside what the settings list.
#[derive(Clone, Default)]
pub struct Needs {
    /// The workspace's files. This is not found from its `.git`, which a command could remove.
    pub root: PathBuf,
    pub readable: Vec<PathBuf>,
    /// Programs and folders of them. Each comes with its toolchain.
    pub programs: Vec<PathBuf>,
    /// These stay unreadable though they lie in a folder such as `/opt`.
    pub hidden: Vec<PathBuf>,
}

pub struct Seal {
    /// The user's own, and not a workspace's.
    host: Arc<Host>,
    pub(crate) root: PathBuf,
    readable: Readable,
    /// The names that the user has listed.
    listed_variables: Vec<String>,
    /// Those of the files that the user has listed which may hold secrets.
    pub(crate) listed_files: Vec<PathBuf>,
    /// `None` if no sandbox works, so that only our own tools and the variables are held to the list.
    enclosure: Option<Enclosure>,
    network: Arc<Network>,
    refusals: Refusals,
}

struct Enclosure {
    home: Home,
    /// Those that lead a command to its home and to the proxy.
    variables: BTreeMap<OsString, OsString>,
    /// Files that hold a login and that a tool cannot do without, each with a copy that has none.
    substitutes: BTreeMap<PathBuf, PathBuf>,
    proxy: Proxy,
    namespaces: Option<Arc<Namespaces>>,
}

impl Seal {
    /// It keeps its files in `folder`, which no command may write.
    pub(crate) fn open(
        host: &Arc<Host>,
        settings: &Settings,
        backend: Option<&Backend>,
        folder: &Path,
        needs: &Needs,
        refusals: &Refusals,
    ) -> io::Result<Self> {
        let mut readable = readable_files(host, settings, needs);
        let registries = Registries::of(host, settings.is_trusted)?;
        registries.hidden.iter().for_each(|file| readable.hide(file));
        registries.mavens_global.iter().for_each(|(file, _)| readable.hide(file));
        registries.certificates.iter().for_each(|file| readable.add(file, host));
        let network = Arc::new(Network::new(host, settings, &registries, refusals)?);
        let mut enclosure = None;
        if let Some(backend) = backend {
            let home = Home::make(folder, host, &readable)?;
            let namespaces = open_namespaces(backend, host, &home).ok().map(Arc::new);
            let proxy = Proxy::start(&network)?;
            let listener = match &namespaces {
                Some(namespaces) => namespaces.listen(0)?,
                None => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            };
            let port = listener.local_addr()?.port();
            proxy.serve(listener);
            home.write(&registries.settings_without_logins(port))?;
            let is_tmp_own = matches!(backend, Backend::Bubblewrap(_));
            let mut variables = home.variables(is_tmp_own);
            variables.extend(variables::of_proxy(port, home.path()));
            if let Some(authority) = &network.authority {
                variables.extend(authority.trusted_through(&home.root, &network.certificates)?);
            }
            variables
                .extend(registries.variables.iter().map(|(name, it)| (name.into(), it.into())));
            let mut substitutes = BTreeMap::new();
            if let Some((file, text)) = &registries.mavens_global {
                let copy = folder.join("maven-settings.xml");
                std::fs::write(&copy, text)?;
                substitutes.insert(file.clone(), copy);
            }
            readable.add(&home.root, host);
            enclosure = Some(Enclosure { home, variables, substitutes, proxy, namespaces });
        }
        let listed_variables = settings.sandbox_variables.clone();
        let refusals = refusals.clone();
        let seal = Self {
            host: host.clone(),
            root: needs.root.clone(),
            readable,
            listed_variables,
            listed_files: secrets::listed_files(host, settings),
            enclosure,
            network,
            refusals,
        };
        seal.forward(&seal.network.rules())?;
        Ok(seal)
    }

    /// Whether the proxy is the only way out, and the user's processes are out of reach.
    pub fn is_whole(&self) -> bool {
        self.namespaces().is_some()
    }

    pub(crate) fn namespaces(&self) -> Option<&Namespaces> {
        self.enclosure.as_ref()?.namespaces.as_deref()
    }

    /// Makes the ports of this machine that `rules` name appear on the workspace's loopback.
    fn forward(&self, rules: &[HostRule]) -> io::Result<()> {
        let Some(Enclosure { proxy, namespaces: Some(namespaces), .. }) = &self.enclosure else {
            return Ok(());
        };
        for port in rules.iter().filter_map(HostRule::local_port) {
            match namespaces.listen(port) {
                Ok(listener) => proxy.forward(listener, port),
                // An earlier rule has named it.
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Lets commands reach more hosts, for as long as the grant lives.
    pub(crate) fn grant(&self, rules: Vec<HostRule>) -> io::Result<Grant> {
        self.forward(&rules)?;
        Ok(self.network.grant(rules))
    }

    /// Makes `~/NAME` lead to the user's own file of that name, for those that may read it.
    pub(crate) fn link_from_home(&self, path: &Path) -> io::Result<()> {
        self.enclosure.as_ref().map_or(Ok(()), |enclosure| enclosure.home.link(path))
    }

    /// Those of a command that starts in `directory`, before anything of its workspace is added.
    pub(crate) fn limits(&self, directory: &Path) -> Limits {
        let Some(Enclosure { home, namespaces, substitutes, .. }) = &self.enclosure else {
            return Limits::default();
        };
        let sealed = Sealed {
            directory: directory.to_owned(),
            temporary: home.temporary.clone(),
            links: self.readable.outer_links(),
            namespaces: namespaces.clone(),
        };
        Limits {
            writable: vec![home.root.clone(), home.temporary.clone()],
            read_only: self.readable.outermost().filter(|it| **it != home.root).cloned().collect(),
            unreadable: self.readable.hidden().collect(),
            substitutes: substitutes.clone(),
            sealed: Some(sealed),
            ..Limits::default()
        }
    }

    /// What a command gets of `all`. It also gets those that `more` names, as `ANTHROPIC_*` does.
    pub(crate) fn variables(
        &self,
        all: &BTreeMap<OsString, OsString>,
        more: &[String],
    ) -> BTreeMap<OsString, OsString> {
        let listed = [&self.listed_variables[..], more].concat();
        let mut variables = variables::allowed(all, &listed, self.enclosure.is_some());
        variables.extend(self.enclosure.iter().flat_map(|it| it.variables.clone()));
        variables
    }

    /// Notes what a command that has failed with this output may have missed, and returns that with the
    /// hosts that were refused since the last call. The kernel tells nobody of a file that it has hidden.
    pub(crate) fn refusals_behind(&self, output: &str, visible: &[PathBuf]) -> Vec<Refusal> {
        let mut found = self.network.take_refused();
        let home = self.enclosure.as_ref().map(|enclosure| enclosure.home.path());
        for mut path in refusals::paths_in(output) {
            let below_home = home.and_then(|home| path.strip_prefix(home).ok());
            if let Some(below) = below_home.filter(|_| !path.exists()) {
                path = self.host.absolute("~").join(below);
            }
            let real = resolve(&path).unwrap_or_default();
            let is_visible =
                self.readable.has(&real) || visible.iter().any(|it| real.starts_with(it));
            if home.is_some() && !is_visible && refusals::is_worth_listing(&real, &self.host) {
                found.push(Refusal::Path(path.display().to_string()));
            }
        }
        let given = self.variables(&self.host.variables, &[]);
        for name in refusals::variables_in(output) {
            if self.host.variable(name).is_some() && !given.contains_key(&OsString::from(name)) {
                found.push(Refusal::Variable(name.to_owned()));
            }
        }
        for port in refusals::unreachable_ports_in(output).filter(|_| self.is_whole()) {
            if !self.network.allows("localhost", Some(port)) && refusals::is_served(port) {
                found.push(Refusal::Host(format!("localhost:{port}")));
            }
        }
        found.sort();
        found.dedup();
        found.iter().for_each(|refusal| self.refusals.add(refusal.clone()));
        found
    }
}

impl Bounds for Seal {
    fn may_read(&self, path: &Path) -> bool {
        self.readable.has(path) || path.starts_with(&self.root)
    }

    fn refuse_reading(&self, path: &Path) -> String {
        let refusal = Refusal::Path(path.display().to_string());
        if refusals::is_worth_listing(path, &self.host) {
            self.refusals.add(refusal.clone());
        }
        format!("{refusal} is not among what this run may read")
    }

    fn check_host(&self, host: &str, port: Option<u16>, is_private: bool) -> Result<(), String> {
        self.network.check(host, port, is_private)
    }
}

fn readable_files(host: &Host, settings: &Settings, needs: &Needs) -> Readable {
    let mut readable = Readable::usual(host);
    for path in &needs.hidden {
        readable.hide(path);
    }
    for program in &needs.programs {
        if program.is_dir() {
            readable.add_programs(program, host);
        } else {
            readable.add_program(program, host);
        }
    }
    let values = SEARCH_PATHS.split(' ').filter_map(|name| host.variable(name));
    // A workspace's own variables lead to its own copy of the project.
    let searched =
        values.flat_map(std::env::split_paths).filter(|it| !it.starts_with(&host.repository));
    let skills =
        SKILLS.map(|path| host.absolute(path)).into_iter().chain([host.home.join("skills")]);
    for path in searched.chain(skills).chain(needs.readable.iter().cloned()) {
        readable.add_unless_broad(&path, host);
    }
    for path in &settings.rules.readable {
        readable.add(path, host);
    }
    readable
}

/// An older bubblewrap has no overlays. The packages that the user has are then downloaded again.
fn open_namespaces(backend: &Backend, host: &Host, home: &Home) -> io::Result<Namespaces> {
    let Backend::Bubblewrap(bwrap) = backend else { return Err(io::ErrorKind::Unsupported.into()) };
    Namespaces::open(bwrap, &home.overlays(host)).or_else(|_| Namespaces::open(bwrap, &[]))
}
