//! Finds the programs that tests and lints need, and installs the missing ones into a folder of their own.

use crate::shell::{Result, is_root, output, run, workspace};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const BUF_PACKAGE: &str = "@bufbuild/buf@1.76.0";
const OIDC_PROVIDER_PACKAGE: &str = "oidc-provider@9.16.1";
const MCP_CLIENT_PACKAGE: &str = "@modelcontextprotocol/client@2.5.0";
const WEBHOOKS_PACKAGE: &str = "standardwebhooks@1.1.1";
const AG_UI_PACKAGE: &str = "@ag-ui/client@1.0.5";
const PYTHON_PACKAGES: [&str; 3] = ["mcp==2.4.1", "openai==3.77.0", "schemathesis==4.32.5"];
const INSPECTOR_PACKAGE: &str = "@modelcontextprotocol/inspector@2.19.0";
/// Only the suite's alpha knows MCP 2026-07-28.
const MCP_PACKAGES: [&str; 3] = [
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@modelcontextprotocol/server-filesystem@2026.8.31",
];

pub struct Programs {
    /// Where missing programs are installed.
    home: PathBuf,
    is_root: bool,
}

impl Programs {
    pub fn new() -> Result<Self> {
        let is_root = is_root()?;
        // Root runs PostgreSQL as another user, who may not be able to enter the source tree.
        let home = if is_root { "/var/cache/caravan-xtask".into() } else { workspace().join("target/programs") };
        Ok(Self { home, is_root })
    }

    /// The folder of `initdb` and `pg_ctl`.
    pub fn postgres(&self) -> Result<PathBuf> {
        let find = || {
            let roots = [PathBuf::from("/"), self.home.join("debian")];
            let versions = roots.iter().flat_map(|root| entries(&root.join("usr/lib/postgresql")).into_iter().rev());
            let folders = on_path().chain(versions.map(|version| version.join("bin")));
            let initdbs = folders.chain([self.conda("postgresql").join("bin")]).map(|folder| folder.join("initdb"));
            // A client package may have `initdb` and no server.
            let mut real = initdbs.filter_map(|initdb| Some(initdb.canonicalize().ok()?.parent()?.to_owned()));
            real.find(|folder| ["pg_ctl", "postgres"].iter().all(|name| self.works(&folder.join(name), "--version")))
        };
        self.found_or_installed("postgresql", find)
    }

    pub fn nginx(&self) -> Result<PathBuf> {
        let conda = self.conda("nginx");
        let others = ["/usr/sbin".into(), self.home.join("debian/usr/sbin"), conda.join("sbin"), conda.join("bin")];
        let find =
            || on_path().chain(others.clone()).map(|folder| folder.join("nginx")).find(|at| self.works(at, "-v"));
        self.found_or_installed("nginx", find)
    }

    /// Debian's `chromium` on `PATH` is a script that works only once installed, so an unpacked one is run directly.
    pub fn chromium(&self) -> Result<PathBuf> {
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let installed = || on_path().flat_map(|folder| names.map(|name| folder.join(name)));
        let unpacked = self.home.join("debian/usr/lib/chromium/chromium");
        self.found_or_installed("chromium", || {
            installed().chain([unpacked.clone()]).find(|at| self.works(at, "--version"))
        })
    }

    pub fn buf(&self) -> Result<PathBuf> {
        let find = || on_path().map(|folder| folder.join("buf")).find(|buf| self.works(buf, "--version"));
        find().map_or_else(|| Ok(self.node_modules(BUF_PACKAGE)?.join(".bin/buf")), Ok)
    }

    /// `PATH` and `NODE_PATH`, with the outside clients and servers that tests run by name.
    pub fn search_paths(&self) -> Result<[(&'static str, OsString); 2]> {
        let folders = [
            self.python()?,
            self.folder_of("grpcurl", "-version")?,
            self.folder_of("prometheus", "--version")?,
            self.folder_of("openssl", "version")?,
            self.node_modules(INSPECTOR_PACKAGE)?.join(".bin"),
        ];
        self.node_modules(MCP_CLIENT_PACKAGE)?;
        self.node_modules(AG_UI_PACKAGE)?;
        self.node_modules(WEBHOOKS_PACKAGE)?;
        let path = env::join_paths(folders.into_iter().chain(on_path()))?;
        Ok([("PATH", path), ("NODE_PATH", self.node_modules(OIDC_PROVIDER_PACKAGE)?.into())])
    }

    fn folder_of(&self, program: &str, version_flag: &str) -> Result<PathBuf> {
        Ok(self.program(program, program, version_flag)?.with_file_name(""))
    }

    /// Installs MCP's conformance suite and reference servers, and returns a Node.js that is new enough for the suite.
    pub fn node_for_mcp(&self) -> Result<PathBuf> {
        MCP_PACKAGES.into_iter().try_for_each(|package| self.node_modules(package).map(drop))?;
        let own = self.conda("nodejs").join("bin");
        let mut nodes = on_path().chain([own.clone()]).map(|folder| folder.join("node"));
        let found = nodes.find(|node| self.works(node, "--eval=require('fs').globSync.name"));
        found.map_or_else(|| self.install_from_conda_forge("nodejs").map(|()| own.join("node")), Ok)
    }

    /// The programs of a virtual environment that has what the Python example needs, and the tests' Python clients.
    fn python(&self) -> Result<PathBuf> {
        let venv = self.home.join("python");
        if !self.works(&venv.join("bin/pip"), "--version") {
            run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
        }
        let requirements = workspace().join("examples/python/requirements.txt");
        run(Command::new(venv.join("bin/pip"))
            .args(["install", "--quiet", "--requirement"])
            .arg(requirements)
            .args(PYTHON_PACKAGES))?;
        Ok(venv.join("bin"))
    }

    fn node_modules(&self, package: &str) -> Result<PathBuf> {
        let prefix = self.home.join("npm");
        fs::create_dir_all(&prefix)?;
        let options = ["install", "--no-audit", "--no-fund", "--prefer-offline", "--prefix"];
        run(Command::new("npm").args(options).arg(&prefix).arg(package))?;
        Ok(prefix.join("node_modules"))
    }

    /// What unpacked Debian programs need in order to find the libraries that were unpacked with them.
    pub fn environment(&self) -> Option<(&'static str, OsString)> {
        const NAME: &str = "LD_LIBRARY_PATH";
        let folders = ["debian/usr/lib", "debian/lib"].into_iter().flat_map(|lib| entries(&self.home.join(lib)));
        let mut folders: Vec<_> = folders.filter(|folder| folder.to_string_lossy().contains("-linux-gnu")).collect();
        folders.first()?;
        folders.extend(env::var_os(NAME).iter().flat_map(env::split_paths));
        Some((NAME, env::join_paths(folders).ok()?))
    }

    pub fn program(&self, name: &str, package: &str, version_flag: &str) -> Result<PathBuf> {
        let folders = || on_path().chain([self.home.join("debian/usr/bin"), self.conda(package).join("bin")]);
        self.found_or_installed(package, || folders().map(|at| at.join(name)).find(|at| self.works(at, version_flag)))
    }

    fn found_or_installed(&self, package: &str, find: impl Fn() -> Option<PathBuf>) -> Result<PathBuf> {
        if let Some(found) = find() {
            return Ok(found);
        }
        for install in [Self::unpack_from_debian, Self::install_from_conda_forge] {
            match install(self, package).map(|()| find()) {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => eprintln!("That build of {package} does not run here."),
                Err(error) => eprintln!("{error}"),
            }
        }
        Err(format!("{package} is missing: put it, or micromamba, on PATH and try again").into())
    }

    /// Unpacking needs no root and starts nothing. Installing would leave a web server listening on port 80.
    fn unpack_from_debian(&self, package: &str) -> Result {
        if self.is_root {
            // Its failure matters only if the lists that are already here do not serve.
            let _ = run(Command::new("apt-get").args(["update", "-qq"]));
        }
        let plan = output(Command::new("apt-get").args(["install", "--simulate", "--no-install-recommends", package]))?;
        let missing = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        let downloads = self.home.join("downloads");
        fs::create_dir_all(&downloads)?;
        run(Command::new("apt-get").args(["download", "-qq"]).args(missing).current_dir(&downloads))?;
        for archive in entries(&downloads) {
            output(Command::new("dpkg").arg("--extract").arg(archive).arg(self.home.join("debian")))?;
        }
        Ok(fs::remove_dir_all(downloads)?)
    }

    fn install_from_conda_forge(&self, package: &str) -> Result {
        let options = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"];
        run(Command::new("micromamba").args(options).arg(self.conda(package)).arg(package))
    }

    fn conda(&self, package: &str) -> PathBuf {
        self.home.join("conda").join(package)
    }

    fn works(&self, program: &Path, version_flag: &str) -> bool {
        program.is_file() && output(Command::new(program).arg(version_flag).envs(self.environment())).is_ok()
    }
}

fn on_path() -> impl Iterator<Item = PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>().into_iter()
}

/// Sorted, and empty for a folder that does not exist.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
