//! As much of a browser as a login needs: a cookie jar for Caravan and one for everything else.

use crate::harness::*;
use reqwest::{Method, RequestBuilder};
use std::collections::BTreeMap;

/// The address that a proxy would serve Caravan at. A browser here goes to its replica instead.
pub const PUBLIC_URL: &str = "https://caravan.test";

#[derive(Clone)]
pub struct Browser {
    pub replica: String,
    http: reqwest::Client,
    jars: [BTreeMap<String, String>; 2],
}

impl Browser {
    pub fn new(caravan: &Client) -> Self {
        let http = caravan_chassis::http_client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { replica: caravan.url.clone(), http, jars: Default::default() }
    }

    /// A bare path is Caravan's.
    pub fn request(&self, method: Method, url: &str) -> RequestBuilder {
        let url = url.strip_prefix(PUBLIC_URL).unwrap_or(url);
        let url = if url.starts_with('/') { format!("{}{url}", self.replica) } else { url.to_owned() };
        assert!(url.starts_with("http://127.0.0.1:"), "{url} is not on this machine");
        let cookies = self.jars[self.jar_for(&url)].iter().map(|(name, value)| format!("{name}={value}"));
        self.http.request(method, &url).header("cookie", Vec::from_iter(cookies).join("; "))
    }

    pub async fn send(&mut self, request: RequestBuilder) -> Answer {
        let response = request.send().await.unwrap();
        let jar = &mut self.jars[self.jar_for(response.url().as_str())];
        for line in response.headers().get_all("set-cookie") {
            let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            drop(if value.is_empty() { jar.remove(name) } else { jar.insert(name.to_owned(), value.to_owned()) });
        }
        Answer::read(response).await.unwrap()
    }

    pub async fn get(&mut self, url: &str) -> Answer {
        self.send(self.request(Method::GET, url)).await
    }

    /// As Caravan's own pages send it.
    pub async fn post(&mut self, url: &str, body: Value) -> Answer {
        let request = self.request(Method::POST, url).header("caravan-csrf", "1");
        self.send(request.header("sec-fetch-site", "same-origin").json(&body)).await
    }

    /// Presses the button on a login link's page.
    pub async fn redeem(&mut self, link: &str) -> Answer {
        let (page, token) = link.trim().split_once('#').unwrap();
        self.post(page, json!({"token": token})).await
    }

    fn jar_for(&self, url: &str) -> usize {
        usize::from(!url.starts_with(&format!("{}/", self.replica)))
    }
}

#[track_caller]
pub fn location(answer: &Answer) -> String {
    answer.headers.get("location").unwrap_or_else(|| panic!("no redirect: {answer:?}")).to_str().unwrap().to_owned()
}
