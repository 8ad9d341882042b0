//! `cargo xtask cluster-test`: installs the chart in a namespace of its own, and disturbs it under load.

mod namespace;

use crate::dist::{TRIP, is_planned};
use crate::shell::Result;
use namespace::{Namespace, until};

const ROLES: [&str; 5] = ["gateway", "orchestrator", "tools", "conversations", "billing"];
const CLIENTS: usize = 4;

/// Plans trips one after another until /tmp/stop exists. Each leaves its events in a file.
const LOAD: &str = r#"
mkdir /tmp/runs
for client in $(seq "$2"); do
  while [ ! -e /tmp/stop ]; do caravan run --json "$1" >"$(mktemp -p /tmp/runs)" 2>&1; done &
done
wait
touch /tmp/stopped
"#;

/// `helm_args` go to each `helm upgrade`.
pub fn test(helm_args: &[String]) -> Result {
    let cluster = Namespace::create()?;
    scenario(&cluster, helm_args).inspect_err(|_| cluster.describe())
}

fn scenario(cluster: &Namespace, helm_args: &[String]) -> Result {
    cluster.install(helm_args)?;
    settle(cluster, 2)?;
    cluster.start_client()?;
    let events = cluster.shell(r#"caravan run --json "$1""#, &[TRIP])?;
    ensure(is_planned(&events), format!("the trip was not planned:\n{events}"))?;
    eprintln!("A trip was planned through the gateway's Service.");

    cluster.shell(r#"sh -c "$@" >/dev/null 2>&1 &"#, &[LOAD, "load", TRIP, &CLIENTS.to_string()])?;
    let (old_pods, keys) =
        (pods_of_every_role(cluster)?, cluster.kubectl("get secret caravan-keys -o jsonpath={.data}")?);
    cluster.install(&[helm_args, &["--set=everyRole.podAnnotations.round=second".to_owned()]].concat())?;
    settle(cluster, 2)?;
    ensure(pods_of_every_role(cluster)?.iter().all(|pod| !old_pods.contains(pod)), "a pod was not replaced")?;
    ensure(keys == cluster.kubectl("get secret caravan-keys -o jsonpath={.data}")?, "the upgrade changed the keys")?;
    eprintln!("An upgrade restarted every role, and kept the keys.");

    let taken_over = lose_an_orchestrator(cluster)?;
    eprintln!("An orchestrator's pod was deleted with no time to hand over. Runs taken over: {taken_over}.");

    cluster.install(&[helm_args, &["--reuse-values".to_owned(), "--set=everyRole.replicas=3".to_owned()]].concat())?;
    settle(cluster, 3)?;
    for (role, work) in ROLES.into_iter().zip(["POST /v1/runs", "StreamRun", "CallTool", "Append", "Hold"]) {
        for pod in cluster.pods(role)? {
            until(&format!("{pod} to get {work}"), || Ok(cluster.metrics(&pod)?.contains(work)))?;
        }
    }
    eprintln!("Scaled to three replicas of each role, and every one of them got calls.");

    cluster.shell("touch /tmp/stop", &[])?;
    until("the load to end", || Ok(cluster.shell("test -e /tmp/stopped", &[]).is_ok()))?;
    count_runs(cluster)
}

/// Waits until each role has just so many pods, all of them current and available.
fn settle(cluster: &Namespace, replicas: usize) -> Result {
    for role in ROLES {
        until(&format!("{replicas} pods of {role}"), || {
            let counts = "jsonpath={.status.updatedReplicas},{.status.availableReplicas}";
            let counts = cluster.kubectl(&format!("get deployment caravan-{role} -o {counts}"))?;
            Ok(counts == format!("{replicas},{replicas}") && cluster.pods(role)?.len() == replicas)
        })?;
    }
    Ok(())
}

fn pods_of_every_role(cluster: &Namespace) -> Result<Vec<String>> {
    Ok(ROLES.iter().map(|role| cluster.pods(role)).collect::<Result<Vec<_>>>()?.concat())
}

/// A deleted pod still gets a moment to leave in good order, so it is frozen first, as on a node that has died.
fn lose_an_orchestrator(cluster: &Namespace) -> Result<u64> {
    for _ in 0..5 {
        let victim = cluster.pods("orchestrator")?.remove(0);
        let server = cluster.kubectl(&format!("exec {victim} -- cat /proc/1/task/1/children"))?;
        cluster.kubectl(&format!("exec {victim} -- kill -STOP {server}"))?;
        cluster.kubectl(&format!("delete pod {victim} --grace-period=1"))?;
        settle(cluster, 2)?;
        let mut taken_over = 0;
        for pod in cluster.pods("orchestrator")? {
            let metrics = cluster.metrics(&pod)?;
            let count = metrics.lines().find_map(|line| line.strip_prefix("caravan_runs_recovered_total "));
            taken_over += count.unwrap_or("0").parse::<u64>()?;
        }
        if taken_over > 0 {
            return Ok(taken_over);
        }
    }
    Err("no deleted orchestrator had a run, so nothing was shown".into())
}

fn count_runs(cluster: &Namespace) -> Result {
    let all = cluster.shell(r#"for run in /tmp/runs/*; do echo "==="; grep -v '"type":"text"' "$run"; done"#, &[])?;
    let runs = Vec::from_iter(all.split("===\n").skip(1));
    let lost = Vec::from_iter(runs.iter().filter(|events| !is_planned(events)));
    ensure(lost.is_empty(), format!("{} of {} runs were lost. The first: {:?}", lost.len(), runs.len(), lost.first()))?;

    let stored = cluster.shell("caravan admin runs --limit 1000000", &[])?;
    let stored = Vec::from_iter(stored.lines().filter(|line| line.starts_with("run_")));
    // One more was planned before the load began.
    let is_exact = stored.len() == runs.len() + 1 && stored.iter().all(|run| run.contains("completed"));
    ensure(is_exact, format!("clients saw {} runs, but the database has:\n{}", runs.len() + 1, stored.join("\n")))?;
    let balance = cluster.get("caravan-gateway", "/v1/billing/balance")?;
    ensure(balance.contains(r#""held_usd":"0.00""#), format!("money is still held: {balance}"))?;
    println!("All {} runs under load completed, each stored once, and no money is left held.", runs.len());
    Ok(())
}

fn ensure(holds: bool, otherwise: impl Into<String>) -> Result {
    if holds { Ok(()) } else { Err(otherwise.into().into()) }
}
