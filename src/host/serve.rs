//! `caravan serve`: one role, which finds the others by URL.

use super::all_in_one::without_real_settings;
use super::process::{self, Process};
use super::settings::{self, BOOTSTRAP_KEY, Listening, ProjectSource, Storage};
use super::simulators;
use crate::cli::{Role, ServeArgs};
use crate::signals::Signals;
use anyhow::{Context, Result};
use caravan_chassis::grpc::{Channel, InMemory, Peers};
use caravan_chassis::tls::Tls;
use caravan_chassis::{env_var, http_server, telemetry};
use caravan_orchestrator::Options;
use caravan_project::{Current, Environment};
use std::time::Duration;

/// Long enough for every peer's health check to see this replica turn unready, and for short calls to end.
const LINGER: Duration = Duration::from_millis(1500);

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Orchestrator => "orchestrator",
            Self::Tools => "tools",
            Self::Conversations => "conversations",
            Self::Billing => "billing",
        }
    }

    /// Every role asks billing whose key it has been shown.
    fn calls(self) -> &'static [&'static str] {
        match self {
            Self::Gateway => &["orchestrator", "tools", "conversations", "billing"],
            Self::Orchestrator => &["tools", "conversations", "billing"],
            Self::Tools => &["billing"],
            Self::Conversations => &["tools", "billing"],
            Self::Billing => &[],
        }
    }
}

pub async fn serve(args: ServeArgs) -> Result<()> {
    let role = args.role;
    let mut signals = Signals::catch()?;
    let _telemetry = telemetry::init(&format!("caravan-{}", role.name()), Box::new(std::io::stderr()))?;
    let tls = Tls::of_process()?.acceptor.clone();
    let own = InMemory::default();
    let peers = peers(role, &own)?;
    let (mut environment, is_demo) = (Environment::of_process(), args.simulators.is_some());
    if let Some(url) = &args.simulators {
        let Some(simulated) = signals.unless_stopped(simulators::variables(url)).await else { return Ok(()) };
        environment = without_real_settings(environment).with(simulated?);
    }
    let listener = process::bind(args.listen)?;
    let address = listener.local_addr()?;
    let listening = Listening { address, has_tls: tls.is_some() };

    let (mut server, keys) = process::server(&peers);
    let mut process = Process::default();
    let project = || ProjectSource::find(args.project.as_deref())?.load().map(Current::new);
    let mut storage = None;
    let mut open = |schema| {
        let db = settings::open(&storage.insert(Storage::of_role(&args.data)?).location, schema)?;
        process.databases.push(db.clone());
        anyhow::Ok(db)
    };
    match role {
        Role::Gateway => {
            let peers = peers.clone();
            server.ready_when(move || all_ready(peers.clone()));
        }
        Role::Orchestrator => {
            let options = Options {
                project: project()?,
                environment,
                advertise_url: settings::advertise_url(listening, true)?,
                alone: false,
                demo: is_demo,
            };
            process.orchestrator = Some(caravan_orchestrator::register(&mut server, &peers, options)?);
        }
        Role::Tools => {
            let db = open(&caravan_tools::SCHEMA)?;
            process.tools = Some(caravan_tools::register(&mut server, db, &peers, project()?, environment));
        }
        Role::Conversations => caravan_conversations::register(
            &mut server,
            open(&caravan_conversations::SCHEMA)?,
            &peers,
            settings::retention()?,
            caravan_conversations::Webhooks::of_process()?,
        ),
        Role::Billing => {
            let (db, key) = (open(&caravan_billing::SCHEMA)?, settings::given_key(BOOTSTRAP_KEY)?);
            let project = project()?;
            if !is_demo {
                caravan_billing::export_to_stripe(db.clone(), &project.get().settings, &environment)?;
            }
            caravan_billing::register(&mut server, db, project, key.as_deref())?;
        }
    }
    process.refuse_newer_tables().await?;
    let routes = process.routes(server, &own)?;
    let routes = if role == Role::Gateway {
        let site = settings::site(listening, is_demo)?;
        let bot = caravan_gateway::Telegram::of_process(is_demo).map_err(anyhow::Error::msg)?;
        let webhook = bot.map(|bot| bot.start(&peers, &site)).unwrap_or_default();
        caravan_gateway::mount(routes, &peers, keys, site).merge(webhook)
    } else {
        routes
    };
    tokio::spawn(http_server::serve_over(tls, listener, routes));
    tracing::info!(role = role.name(), %address, "listening");

    let lived = process.live(&mut signals).await;
    // A second signal ends the wait. Other replicas then treat this one as crashed, which is safe.
    signals.unless_stopped(process.stop(LINGER)).await;
    lived
}

fn peers(role: Role, own: &InMemory) -> Result<Peers> {
    let key = settings::given_mesh_key()?.context("set CARAVAN_MESH_KEY, to the same secret on every role")?;
    Peers::new(key, |peer| {
        if !role.calls().contains(&peer) {
            return Ok(Channel::in_memory(own));
        }
        let variable = format!("CARAVAN_{}_URL", peer.to_uppercase());
        let urls = env_var(&variable)
            .with_context(|| format!("{} calls {peer}: set {variable} to its http://host:port", role.name()))?;
        Channel::network(&urls).with_context(|| format!("{variable} cannot be used"))
    })
}

async fn all_ready(peers: Peers) -> Result<(), String> {
    let unready = peers.unready().await;
    if unready.is_empty() { Ok(()) } else { Err(format!("waiting for {}", unready.join(", "))) }
}
