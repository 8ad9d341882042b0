//! Checks of what surrounds the code: the chart, Compose, the alerts, the workflows and the dependencies' licences.

use crate::programs::Programs;
use crate::shell::{Result, VERSION, output, run, workspace};
use std::fs;
use std::process::Command;

pub const CHART: &str = "k8s/caravan";

pub fn tool(name: &str) -> Result<Command> {
    let (package, version_flag) = match name {
        "helm" => ("kubernetes-helm", "version"),
        "kubectl" => ("kubernetes-client", "--help"),
        // The old Python Compose has no such flag, and cannot read the file.
        "docker-compose" => (name, "--dry-run"),
        "promtool" => ("prometheus", "--version"),
        _ => (name, "--version"),
    };
    let programs = Programs::new()?;
    let mut command = Command::new(programs.program(name, package, version_flag)?);
    command.envs(programs.environment()).current_dir(workspace());
    Ok(command)
}

pub fn chart() -> Result {
    let rules = "--set-file=serviceMonitor.rules=infra/prometheus/alerts.yaml";
    for values in [&[][..], &["-f", "k8s/examples/trial.yaml"], &["-f", "k8s/examples/production.yaml", rules]] {
        run(tool("helm")?.args(["lint", "--strict", "--quiet", CHART]).args(values))?;
        let rendered = output(tool("helm")?.args(["template", "caravan", CHART]).args(values))?;
        if !rendered.contains(&format!("/caravan:{VERSION}\"")) {
            return Err(format!("the chart's appVersion is not {VERSION}").into());
        }
        each_role_has_only_its_own_secrets(&rendered)?;
    }
    match output(tool("helm")?.args(["template", CHART, "--set", "gateway.replica=3"])) {
        Ok(_) => Err("the chart's schema lets a misspelt value through".into()),
        Err(_) => Ok(()),
    }
}

fn each_role_has_only_its_own_secrets(rendered: &str) -> Result {
    let readers = [
        ("CARAVAN_BOOTSTRAP_KEY", &["billing"][..]),
        ("DATABASE_URL", &["billing", "conversations", "tools"]),
        ("model-keys", &["orchestrator"]),
        ("tool-keys", &["tools"]),
    ];
    for deployment in rendered.split("\n---").filter(|object| object.contains("\nkind: Deployment")) {
        let is_one_of = |roles: &[&str]| roles.iter().any(|role| deployment.contains(&format!("component: {role}")));
        if let Some((secret, _)) = readers.iter().find(|(name, roles)| deployment.contains(name) && !is_one_of(roles)) {
            return Err(format!("the chart gives {secret} to a role that does not read it:{deployment}").into());
        }
    }
    Ok(())
}

pub fn compose() -> Result {
    run(tool("docker-compose")?.args(["--file", "infra/compose.yaml", "config", "--quiet"]))
}

pub fn alerts() -> Result {
    run(tool("promtool")?.args(["check", "config", "--syntax-only", "infra/prometheus/prometheus.yml"]))?;
    run(tool("promtool")?.args(["test", "rules", "infra/prometheus/alerts.test.yaml"]))?;
    let read = |path| fs::read_to_string(workspace().join(path));
    let (tests, runbook) = (read("infra/prometheus/alerts.test.yaml")?, read("docs/runbook.md")?);
    for alert in read("infra/prometheus/alerts.yaml")?.lines().filter_map(|line| line.trim().strip_prefix("- alert: "))
    {
        if !tests.contains(&format!("\"{alert}\"")) || !runbook.contains(&format!("\n## {alert}\n")) {
            return Err(format!("the alert {alert} needs a test, and a section in docs/runbook.md").into());
        }
    }
    Ok(())
}

pub fn workflows() -> Result {
    run(&mut tool("actionlint")?)?;
    run(tool("actionlint")?.arg("examples/github/ai-review.yml"))
}

/// Advisories change from day to day and come from the network, so they have a job of their own.
pub fn dependencies() -> Result {
    run(tool("cargo-deny")?.args(["check", "--hide-inclusion-graph", "licenses", "bans", "sources"]))
}
