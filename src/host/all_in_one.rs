//! Every role in one process: `caravan up`, and the mesh that a terminal client hosts for itself.

use super::process::{self, Process};
use super::settings::{self, BOOTSTRAP_KEY, Listening, ProjectSource, Storage};
use crate::cli::UpArgs;
use crate::data::{BOOTSTRAP_KEY_FILE, DataFolder, MESH_KEY_FILE, Notice, TOKEN_KEY_FILE};
use crate::signals::Signals;
use crate::terminal::shell_word;
use anyhow::Result;
use caravan_chassis::db::Location;
use caravan_chassis::grpc::{InMemory, Peers, with_timeout};
use caravan_chassis::telemetry::{self, Telemetry};
use caravan_chassis::tls::{Acceptor, Tls};
use caravan_chassis::{env_var, http_server};
use caravan_conversations::Webhooks;
use caravan_gateway::{Site, Telegram};
use caravan_orchestrator::Options;
use caravan_project::{Current, Environment, Folder};
use caravan_proto::billing::CreateLoginLinkRequest;
use caravan_sim::Demo;
use caravan_tools::{PUBLIC_URL, TOKEN_KEY};
use std::io::{Write, stderr, stdout};
use std::net::SocketAddr;
use std::time::Duration;

const READY_POLL: Duration = Duration::from_millis(10);
const LINK_TIMEOUT: Duration = Duration::from_secs(10);
/// Where MCP servers may keep files, under the name that Claude Code gives it.
pub const SERVERS_DATA: &str = "CLAUDE_PLUGIN_DATA";
/// The starts of the variables that choose a model or reach a provider.
const REAL_SETTINGS: [&str; 6] = ["CARAVAN_MODEL", "ANTHROPIC_", "OPENAI_", "DUFFEL_", "AMADEUS_", "OPEN_METEO_"];

pub struct AllInOne {
    pub url: String,
    pub admin_key: String,
    project: Current,
    environment: Environment,
    site: Site,
    peers: Peers,
    process: Process,
    storage: Storage,
    _demo: Option<Demo>,
    _telemetry: Telemetry,
}

impl AllInOne {
    pub async fn start(
        source: &ProjectSource,
        listen: SocketAddr,
        tls: Option<Acceptor>,
        data: &DataFolder,
        logs: Box<dyn Write + Send>,
        bot: Option<Telegram>,
    ) -> Result<Self> {
        let telemetry = telemetry::init(if data.is_demo { "caravan-demo" } else { "caravan" }, logs)?;
        let project = Current::new(source.load()?);
        let listener = process::bind(listen)?;
        let listening = Listening { address: listener.local_addr()?, has_tls: tls.is_some() };
        let site = settings::site(listening, data.is_demo)?;
        data.create()?;
        let generated = |file, prefix| settings::vetted_key(data.key(file, prefix)?, file);
        let admin_key = settings::given_key(BOOTSTRAP_KEY)?.map_or_else(|| generated(BOOTSTRAP_KEY_FILE, "cvn"), Ok)?;
        let mesh_key = match settings::given_mesh_key()? {
            Some(given) => given,
            None => settings::mesh_key(&generated(MESH_KEY_FILE, "mesh")?)?,
        };
        // Nobody is told of the runs of a demo or an evaluation.
        let webhooks = if data.is_apart { Webhooks::default() } else { Webhooks::of_process()? };
        let storage = Storage::of_mesh(data)?;
        let [conversations, billing, tools] = super::migrated(&storage.location).await?;

        let demo = if data.is_demo { Some(Demo::start().await?) } else { None };
        let token_key = settings::given_key(TOKEN_KEY)?.map_or_else(|| generated(TOKEN_KEY_FILE, "token"), Ok)?;
        let for_accounts = [(TOKEN_KEY.to_owned(), token_key), (PUBLIC_URL.to_owned(), site.public_url.to_string())];
        let mut environment = Environment::of_process().with(for_accounts).with(source.variables.clone());
        // Replicas on PostgreSQL would each have a folder of their own.
        if let Location::Sqlite(folder) = &storage.location {
            environment = environment.with([(SERVERS_DATA.to_owned(), folder.join("servers").display().to_string())]);
        }
        if let Some(demo) = &demo {
            environment = without_real_settings(environment).with(demo.env());
            tracing::info!("demo mode: the model and the providers are simulated");
        }

        let own = InMemory::default();
        let peers = Peers::in_memory(mesh_key, &own);
        let (mut server, keys) = process::server(&peers);
        let mut process = Process::default();
        process.databases = vec![conversations.clone(), billing.clone(), tools.clone()];
        let options = Options {
            project: project.clone(),
            environment: environment.clone(),
            advertise_url: settings::advertise_url(listening, matches!(storage.location, Location::Postgres(_)))?,
            alone: storage.is_alone(),
            demo: data.is_demo,
        };
        // Those that can refuse come first: no MCP server has been started yet.
        if !data.is_demo {
            caravan_billing::export_to_stripe(billing.clone(), &project.get().settings, &environment)?;
        }
        caravan_billing::register(&mut server, billing, project.clone(), Some(&admin_key))?;
        process.orchestrator = Some(caravan_orchestrator::register(&mut server, &peers, options)?);
        caravan_conversations::register(&mut server, conversations, &peers, settings::retention()?, webhooks);
        process.tools = Some(caravan_tools::register(&mut server, tools, &peers, project.clone(), environment.clone()));
        let routes = caravan_gateway::mount(process.routes(server, &own)?, &peers, keys, site.clone());
        let routes = routes.merge(bot.map(|bot| bot.start(&peers, &site)).unwrap_or_default());
        tokio::spawn(http_server::serve_over(tls, listener, routes));
        let url = settings::local_url(listening);
        Ok(Self {
            url,
            admin_key,
            project,
            environment,
            site,
            peers,
            process,
            storage,
            _demo: demo,
            _telemetry: telemetry,
        })
    }

    /// Waits until a run can be served.
    pub async fn ready(&self) {
        while !self.peers.unready().await.is_empty() {
            tokio::time::sleep(READY_POLL).await;
        }
    }

    async fn login_link(&self) -> Result<String> {
        let mut request = with_timeout(CreateLoginLinkRequest::default(), LINK_TIMEOUT);
        request.metadata_mut().insert("authorization", format!("Bearer {}", self.admin_key).parse()?);
        Ok(self.site.url(&self.peers.admin().create_login_link(request).await?.into_inner().url))
    }

    /// A further signal ends the wait. The next start then treats this process as crashed, which is safe.
    pub async fn stop(self, signals: &mut Signals) {
        signals.unless_stopped(self.process.stop(Duration::ZERO)).await;
    }
}

pub fn without_real_settings(environment: Environment) -> Environment {
    let real = environment.iter().filter(|(name, _)| REAL_SETTINGS.iter().any(|start| name.starts_with(start)));
    let blanks: Vec<_> = real.map(|(name, _)| (name.to_owned(), String::new())).collect();
    environment.with(blanks)
}

pub async fn up(args: UpArgs) -> Result<()> {
    let mut signals = Signals::catch()?;
    let source = ProjectSource::find(args.project.as_deref())?;
    let data = DataFolder::locate(&args.data, args.demo)?;
    let tls = Tls::of_process()?.acceptor.clone();
    let bot = Telegram::of_process(args.demo).map_err(anyhow::Error::msg)?;
    let starting = AllInOne::start(&source, args.listen, tls, &data, Box::new(stderr()), bot);
    let Some(mesh) = signals.unless_stopped(starting).await.transpose()? else { return Ok(()) };
    if let Folder::Disk(_) = source.folder {
        tokio::spawn(crate::project::follow(source.folder, mesh.project.clone(), mesh.environment.clone(), args.demo));
    }
    let notice =
        Notice { url: mesh.url.clone(), project: source.name, is_key_stored: env_var(BOOTSTRAP_KEY).is_none() };
    let posted = data.post(&notice);
    let mut lived = Ok(());
    if posted.is_ok() && signals.unless_stopped(mesh.ready()).await.is_some() {
        // An operator who gives the key runs a deployment, whose output others may read.
        let link = if notice.is_key_stored { mesh.login_link().await.ok() } else { None };
        // A closed standard output is no reason to stop serving.
        let _ = stdout().write_all(welcome(&args, &notice, &data, &mesh, link).as_bytes());
        lived = mesh.process.live(&mut signals).await;
    }
    let outcome = posted.and(lived);
    mesh.stop(&mut signals).await;
    outcome
}

/// Says where the key is, and never what it is: this text often ends up in a log, and outlives the link.
fn welcome(args: &UpArgs, notice: &Notice, data: &DataFolder, mesh: &AllInOne, link: Option<String>) -> String {
    let (url, storage) = (&mesh.site.public_url, &mesh.storage);
    let key_file = data.path().join(BOOTSTRAP_KEY_FILE).display().to_string();
    let (key_place, key) = match notice.is_key_stored {
        true => (key_file.as_str(), format!("$(cat {})", shell_word(&key_file))),
        false => (BOOTSTRAP_KEY, format!("${BOOTSTRAP_KEY}")),
    };
    let mut flags = if args.demo { " --demo".to_owned() } else { String::new() };
    if let Some(folder) = &args.data.data_dir {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        flags += &format!(" --data-dir {}", shell_word(&folder.to_string_lossy()));
    }
    let demo = if args.demo { "  Demo       the model, its cost and the providers are simulated\n" } else { "" };
    let another = format!("`caravan admin login-link{flags}`");
    let login = match link {
        Some(link) => format!("{link}\n             works once, for 15 minutes; {another} makes another"),
        None => format!("{another} makes a link"),
    };
    let project = &notice.project;
    format!(
        r#"Caravan is up at {url} (HTTP and gRPC)

{demo}  Log in     {login}
  Project    {project}
  Storage    {storage}
  Admin key  in {key_place}
  API        {url}/openapi.json

From another terminal:

  caravan chat{flags}
  caravan run{flags} "What can you do?"
  curl -N {url}/v1/runs -H "Authorization: Bearer {key}" \
    -H 'Accept: text/event-stream' -d '{{"input": "What can you do?"}}'

Ctrl-C stops it. Unfinished runs go on at the next start.
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_demo_sees_no_real_model_or_provider_setting() {
        let names = ["CARAVAN_MODEL", "OPENAI_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "AMADEUS_API_SECRET", "PATH"];
        let real = Environment::default().with(names.map(|name| (name.to_owned(), "set".to_owned())));
        let demo = without_real_settings(real);
        assert_eq!(names.into_iter().filter(|name| demo.get(name).is_some()).collect::<Vec<_>>(), ["PATH"]);
    }
}
