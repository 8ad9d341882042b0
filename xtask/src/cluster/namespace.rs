//! A namespace that lasts as long as the test, with the release and a client's pod in it.

use crate::deployment::{CHART, tool};
use crate::shell::{Result, output, run};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(600);

/// The load must not scale the roles, and the client reads their metrics.
const VALUES: [&str; 4] = [
    "--values=k8s/examples/trial.yaml",
    "--set=everyRole.autoscaling.enabled=false",
    "--set=database.trial.storage=",
    "--set=networkPolicy.grpcClients[0].podSelector.matchLabels.run=client",
];

const CLIENT: &str = r#"{"spec": {
  "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
  "enableServiceLinks": false,
  "terminationGracePeriodSeconds": 1,
  "imagePullSecrets": PULL_SECRETS,
  "containers": [{
    "name": "client", "image": "IMAGE", "imagePullPolicy": "IfNotPresent", "command": ["/sbin/tini", "--", "sleep", "3600"],
    "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    "env": [
      {"name": "CARAVAN_URL", "value": "http://caravan-gateway:8080"},
      {"name": "CARAVAN_API_KEY", "valueFrom": {"secretKeyRef": {"name": "caravan-keys", "key": "bootstrap"}}}
    ]
  }]
}}"#;

pub struct Namespace {
    name: String,
    kubectl: PathBuf,
}

impl Namespace {
    pub fn create() -> Result<Self> {
        // Never the cluster that happens to be current.
        if std::env::var_os("KUBECONFIG").is_none_or(|path| path.is_empty()) {
            return Err("set KUBECONFIG to the cluster to test in".into());
        }
        let (name, kubectl) = (format!("caravan-test-{}", std::process::id()), tool("kubectl")?.get_program().into());
        run(Command::new(&kubectl).args(["create", "namespace", &name]))?;
        let created = Self { name, kubectl };
        created.kubectl(&format!("label namespace {} pod-security.kubernetes.io/enforce=restricted", created.name))?;
        Ok(created)
    }

    pub fn install(&self, helm_args: &[String]) -> Result {
        let mut helm = tool("helm")?;
        helm.args(["upgrade", "--install", "caravan", CHART, "--wait", "--wait-for-jobs", "--timeout=10m"]);
        output(helm.args(["--namespace", &self.name]).args(VALUES).args(helm_args)).map(drop)
    }

    /// It is inside the cluster because `port-forward` would go round the Service, to one pod.
    pub fn start_client(&self) -> Result {
        let field =
            |path| self.kubectl(&format!("get deployment caravan-gateway -o jsonpath={{.spec.template.spec.{path}}}"));
        let (image, secrets) = (field("containers[0].image")?, field("imagePullSecrets")?);
        let pod =
            CLIENT.replace("IMAGE", &image).replace("PULL_SECRETS", if secrets.is_empty() { "[]" } else { &secrets });
        output(self.command().args(["run", "client", "--image", &image, "--overrides", &pod]))?;
        self.kubectl("wait --for=condition=Ready pod/client --timeout=120s").map(drop)
    }

    pub fn kubectl(&self, words: &str) -> Result<String> {
        output(self.command().args(words.split(' ')))
    }

    /// Runs a script in the client's pod.
    pub fn shell(&self, script: &str, args: &[&str]) -> Result<String> {
        output(self.command().args(["exec", "client", "--", "sh", "-c", script, "sh"]).args(args))
    }

    pub fn get(&self, host: &str, path: &str) -> Result<String> {
        let script = r#"timeout 20 wget -qO- --header "Authorization: Bearer $CARAVAN_API_KEY" "$1""#;
        self.shell(script, &[&format!("http://{host}:8080{path}")])
    }

    pub fn metrics(&self, pod: &str) -> Result<String> {
        self.get(&self.kubectl(&format!("get pod {pod} -o jsonpath={{.status.podIP}}"))?, "/metrics")
    }

    pub fn pods(&self, role: &str) -> Result<Vec<String>> {
        let names = format!("get pods -l app.kubernetes.io/component={role} -o jsonpath={{.items[*].metadata.name}}");
        Ok(self.kubectl(&names)?.split_whitespace().map(str::to_owned).collect())
    }

    /// Shows what may explain a failure.
    pub fn describe(&self) {
        let logs = "logs -l app.kubernetes.io/name=caravan --prefix --tail=10 --ignore-errors";
        for words in ["get pods", "get events --field-selector=type=Warning", logs] {
            eprintln!("{}", self.kubectl(words).unwrap_or_else(|error| error.to_string()));
        }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.kubectl);
        command.args(["--namespace", &self.name]);
        command
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if let Err(error) = self.kubectl(&format!("delete namespace {} --wait=false", self.name)) {
            eprintln!("{error}");
        }
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result {
    let deadline = Instant::now() + PATIENCE;
    while !holds()? {
        if Instant::now() > deadline {
            return Err(format!("waited too long for {what}").into());
        }
        std::thread::sleep(Duration::from_secs(2));
    }
    Ok(())
}
