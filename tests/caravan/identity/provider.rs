//! A real identity provider: npm's `oidc-provider`, which `cargo xtask test` puts on `NODE_PATH`.

use super::browser::{Browser, PUBLIC_URL, location};
use crate::harness::*;
use reqwest::Method;
use std::fs::File;
use std::process::Command;

pub const AUDIENCE: &str = "https://api.caravan.test";
/// With characters that must be escaped in a Basic header.
pub const SECRET: &str = "a secret: with+odd%characters";

const RULES: &str = r#"
[[oidc.rules]]
when = { groups = "ops" }
tenant = "default"
role = "admin"
[[oidc.rules]]
when = { email = "ann@acme.test" }
tenant = "acme"
[[oidc.rules]]
when = { client_id = "caravan" }
tenant = "acme"
role = "service"
[[oidc.rules]]
tenant_claim = "org"
"#;

pub struct Provider {
    pub process: Process,
    pub client: Client,
    _port: Port,
}

impl Provider {
    /// Also makes it the provider of the world's project, with `users` as the body of `[users]`.
    pub async fn start(world: &mut World, client_id: &str, users: &str) -> Self {
        let (port, log) = (Port::reserve(), world.folder().join("provider.log"));
        let mut command = Command::new("node");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/caravan/identity/provider.cjs"));
        command.args([&port.address.port().to_string(), SECRET]);
        let mut process =
            Process::spawn(command.stdout(std::process::Stdio::null()).stderr(File::create(&log).unwrap()));
        until("the identity provider", async || {
            assert!(process.is_alive(), "use `cargo xtask test`: {}", std::fs::read_to_string(&log).unwrap());
            tokio::net::TcpStream::connect(port.address).await.is_ok()
        })
        .await;

        let (issuer, secret) =
            (port.url(), if client_id == "public" { "" } else { "client_secret_env = 'OIDC_SECRET'" });
        world.configure(&format!(
            "[users]\n{users}\n[oidc]\nissuer = '{issuer}'\nclient_id = '{client_id}'\n{secret}\n\
             audience = '{AUDIENCE}'\nscopes = ['groups']\n{RULES}"
        ));
        world.set("OIDC_SECRET", SECRET);
        world.set("CARAVAN_PUBLIC_URL", PUBLIC_URL);
        Self { process, client: Client::new(&issuer, ""), _port: port }
    }

    pub async fn control(&self, name: &str, body: Value) -> Value {
        self.client.post(&format!("/test/{name}"), body).await.ok()
    }

    /// The claims of a good token, with `changes`. A null leaves a claim out.
    pub fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({"iss": self.client.url, "aud": AUDIENCE, "sub": "someone", "exp": now() + 600});
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        claims
    }

    pub async fn sign(&self, alg: &str, changes: Value) -> String {
        text(&self.control("sign", json!({"alg": alg, "claims": self.claims(changes)})).await).to_owned()
    }

    /// Fills in the provider's forms, and returns the address that it sends the browser back to.
    pub(super) async fn authorize(&self, browser: &mut Browser, mut url: String, person: &str) -> String {
        let mut forms = [format!("prompt=login&login={person}&password=any"), "prompt=consent".to_owned()].into_iter();
        while !url.starts_with(PUBLIC_URL) {
            if url.starts_with('/') {
                url = format!("{}{url}", self.client.url);
            }
            let request = match url.contains("/interaction/") {
                true => browser.request(Method::POST, &url).body(forms.next().unwrap()),
                false => browser.request(Method::GET, &url),
            };
            url = location(&browser.send(request.header("content-type", "application/x-www-form-urlencoded")).await);
        }
        url
    }

    /// A whole login. Returns Caravan's last answer.
    pub(super) async fn log_in(&self, browser: &mut Browser, person: &str) -> Answer {
        let departure = location(&browser.get("/auth/login?return_to=%2Fchat%3Fid%3D7").await);
        let callback = self.authorize(browser, departure, person).await;
        browser.get(&callback).await
    }
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub async fn add_tenant(caravan: &Client, id: &str, budget_usd: Option<&str>) {
    caravan.post("/v1/admin/tenants", json!({"id": id, "name": id, "budget_usd": budget_usd})).await.ok();
}
