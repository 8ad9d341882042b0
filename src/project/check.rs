//! `caravan check`: what of a project works, what is degraded or ignored, and what may change things unasked.

use crate::host::{ProjectSource, SERVERS_DATA};
use crate::signals::Signals;
use crate::terminal::inert;
use anyhow::{Context, Result};
use caravan_project::{
    Environment, HookEvent, Level, Problem, Project, ToolName, Transport, evals, event_name, quoted,
};
use caravan_proto::name_of;
use caravan_tools::{Ruling, ServerSurvey, ToolSurvey};
use clap::Args;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct CheckArgs {
    /// A project folder, or the name of a built-in app [default: travel]
    #[arg(long)]
    project: Option<PathBuf>,
    /// Only read the files: start and contact no MCP server
    #[arg(long)]
    offline: bool,
}

pub async fn check(args: CheckArgs) -> Result<ExitCode> {
    let (source, scratch) = (ProjectSource::find(args.project.as_deref())?, tempfile::tempdir()?);
    let environment = Environment::of_process().with([(SERVERS_DATA.to_owned(), scratch.path().display().to_string())]);
    let project = Project::survey(&source.folder);
    let (cases, mut problems) = evals::load(&source.folder, &project);
    problems.extend(project.problems.iter().cloned().chain(project.unusable_here(&environment)));
    // With a rule that could not be read, a list of what runs unasked would mislead.
    let may_connect = !args.offline && project.problems.iter().all(|problem| problem.level != Level::Error);
    let mut servers = Vec::new();
    if may_connect {
        let survey = caravan_tools::survey(&project, environment.clone());
        servers = Signals::catch()?.unless_stopped(survey).await.context("interrupted")?;
    }
    for server in &servers {
        problems.extend(server_problems(&project, server, &environment));
    }
    problems.sort();

    let of = |level| problems.iter().filter(move |problem| problem.level == level).map(Problem::to_string).collect();
    let [errors, mut degraded, ignored]: [Vec<_>; 3] = [Level::Error, Level::Degraded, Level::Ignored].map(of);
    // Not an error: a project is often checked where its keys are not.
    let refusal = caravan_orchestrator::vet(&project, &environment, false).err();
    degraded.extend(refusal.map(|error| format!("`caravan up` would not start here, since {error}")));
    let unasked = match (unasked(&project, &servers), may_connect || project.servers.is_empty()) {
        (_, false) => vec!["not known: the servers were not asked for their tools".to_owned()],
        (tools, _) if tools.is_empty() && servers.iter().any(|it| it.error.is_some()) => {
            vec!["none, of the servers that answered".to_owned()]
        }
        (tools, _) if tools.is_empty() => vec!["none".to_owned()],
        (tools, _) => tools,
    };
    let mut report = format!("Project {}\n", source.name);
    for (title, lines) in [
        ("Works", &works(&project, &servers, &environment, cases.len())),
        ("Mutating tools that run unasked", &unasked),
        ("Ignored", &ignored),
        ("Degraded", &degraded),
        ("Errors", &errors),
    ] {
        if !lines.is_empty() {
            report += &format!("\n{title}\n  {}\n", lines.join("\n  "));
        }
    }
    report +=
        &format!("\n{}, {} degraded, {} ignored\n", counted(errors.len(), "error"), degraded.len(), ignored.len());
    stdout().write_all(inert(&report).as_bytes())?;
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

fn server_problems(project: &Project, server: &ServerSurvey, environment: &Environment) -> Vec<Problem> {
    let entry = &project.servers[&server.name];
    let degraded = |text| Problem { level: Level::Degraded, place: entry.place.clone(), text };
    match &server.error {
        // That is told already.
        Some(_) if entry.flaw(environment).is_some() => Vec::new(),
        Some(error) => vec![degraded(format!("the server `{}` is down: {error}", server.name))],
        None => {
            let aside = server.set_aside.iter();
            let names: Vec<_> =
                server.tools.iter().map(|it| &*it.name).chain(aside.clone().map(|it| &*it.server_tool)).collect();
            let aside = aside.map(|it| degraded(format!("the tool `{}` is set aside: {}", it.server_tool, it.reason)));
            aside.chain(project.patterns_without_tool(&server.name, &names)).collect()
        }
    }
}

fn works(project: &Project, servers: &[ServerSurvey], environment: &Environment, cases: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |kind: &str, name: &str, details: Vec<Option<String>>| {
        let details = Vec::from_iter(details.into_iter().flatten()).join(", ");
        lines.push(format!("{kind:<8} {name}{}{details}", if details.is_empty() { "" } else { ": " }));
    };
    let when = |holds: bool, text: &str| holds.then(|| text.to_owned());
    let some = |count, thing| (count > 0).then(|| counted(count, thing));
    project.plugins.iter().for_each(|plugin| add("plugin", plugin, Vec::new()));
    for agent in project.agents.values() {
        let tools = usable(servers).filter(|(name, _)| agent.may_use(*name)).count();
        let roles = agent.roles.as_ref().map(|roles| roles.iter().map(name_of).chain(["admin".into()]).collect());
        let details = vec![
            when(project.default_agent().is_some_and(|default| default.name == agent.name), "the default"),
            when(agent.place.is_none(), "supplied, as the project has no agent of its own"),
            agent.model.as_ref().map(|model| format!("model {model}")),
            when(!servers.is_empty(), &counted(tools, "tool")),
            roles.map(|roles: std::collections::BTreeSet<_>| {
                format!("only for {}", Vec::from_iter(roles).join(" and "))
            }),
        ];
        add("agent", &agent.name, details);
    }
    for skill in project.skills.values() {
        let name = format!("{}{}", if skill.is_for_user { "/" } else { "" }, skill.name);
        let details = vec![some(skill.files.len(), "file"), when(!skill.is_for_model, "not for models")];
        add(if skill.is_command { "command" } else { "skill" }, &name, details);
    }
    for (name, entry) in &project.servers {
        let way = match entry.resolve(environment).ok().filter(|_| entry.flaw(environment).is_none()) {
            Some(Transport::Stdio { .. }) => "stdio",
            Some(Transport::Http { .. }) => "http",
            None => continue,
        };
        match servers.iter().find(|server| server.name == *name) {
            Some(server) if server.error.is_some() => {}
            Some(server) => add("server", name, vec![Some(way.into()), Some(counted(server.tools.len(), "tool"))]),
            None => add("server", name, vec![Some(way.into()), Some("not contacted".into())]),
        }
    }
    for hook in project.all_hooks().filter(|hook| hook.flaw(environment).is_none()) {
        add("hook", event_name(hook.event), vec![Some(hook.place.to_string())]);
    }
    if !project.context.is_empty() {
        add("context", "CLAUDE.md", vec![some(project.context.split_whitespace().count(), "word")]);
    }
    if cases > 0 {
        add("evals", &counted(cases, "case"), Vec::new());
    }
    lines
}

/// The tools that no rule denies.
fn usable(servers: &[ServerSurvey]) -> impl Iterator<Item = (ToolName<'_>, &ToolSurvey)> {
    let all = servers.iter().flat_map(|server| server.tools.iter().map(move |tool| (server, tool)));
    let permitted = all.filter(|(_, tool)| tool.ruling != Ruling::Deny);
    permitted.map(|(server, tool)| (ToolName { server: &server.name, tool: &tool.name }, tool))
}

fn unasked(project: &Project, servers: &[ServerSurvey]) -> Vec<String> {
    let is_reachable = |name| project.agents.values().any(|agent| agent.may_use(name));
    let line = |(name, tool): (ToolName, &ToolSurvey)| {
        let skills: Vec<_> = project.skills.values().filter(|it| it.allows(name, tool.is_destructive)).collect();
        let mut guards = project.all_hooks().filter(|hook| hook.event == HookEvent::PreToolUse && !hook.is_async);
        let hook =
            guards.find(|hook| hook.may_match(name.into()) && (!tool.is_destructive || hook.spells_out(name.into())));
        let mut ways = Vec::new();
        match tool.ruling {
            Ruling::Allow => ways.push("by an allow rule".to_owned()),
            Ruling::Unruled => {
                ways.extend(
                    (!skills.is_empty()).then(|| format!("under {}", quoted(skills.iter().map(|it| &it.name)))),
                );
                ways.extend(hook.map(|hook| format!("if the hook at {} answers `allow`", hook.place)));
            }
            Ruling::Ask(_) | Ruling::Deny => {}
        }
        let kind = if tool.is_destructive { " (destructive)" } else { "" };
        (!ways.is_empty()).then(|| format!("mcp__{}__{}{kind}: {}", name.server, name.tool, ways.join(", or ")))
    };
    let mutating = usable(servers).filter(|(name, tool)| !tool.is_read_only && is_reachable(*name));
    let mut lines: Vec<_> = mutating.filter_map(line).collect();
    lines.sort();
    lines
}
