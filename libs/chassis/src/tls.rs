//! TLS on Caravan's own port, and towards its other roles, as the `CARAVAN_TLS_*` variables set it.

use crate::{env_var, error_chain, http_client};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use std::error::Error;
use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

const CERT: &str = "CARAVAN_TLS_CERT";
const KEY: &str = "CARAVAN_TLS_KEY";
const CA: &str = "CARAVAN_TLS_CA";
const CLIENT_CA: &str = "CARAVAN_TLS_CLIENT_CA";
const SERVER_NAME: &str = "CARAVAN_TLS_SERVER_NAME";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{variable} cannot be used: {problem}")]
pub struct TlsError {
    variable: &'static str,
    problem: String,
}

/// Each file as PEM, read once.
pub struct Tls {
    /// A certificate chain and its key, shown both as a server and as a client.
    own: Option<(Vec<u8>, Vec<u8>)>,
    ca: Option<Vec<u8>>,
    pub acceptor: Option<Acceptor>,
}

#[derive(Clone)]
pub struct Acceptor {
    inner: TlsAcceptor,
    is_mutual: bool,
}

impl Tls {
    pub fn of_process() -> Result<&'static Self, TlsError> {
        static READ: LazyLock<Result<Tls, TlsError>> = LazyLock::new(Tls::read);
        READ.as_ref().map_err(Clone::clone)
    }

    fn read() -> Result<Self, TlsError> {
        http_client::install_tls();
        let file = |variable| env_var(variable).map(std::fs::read).transpose().map_err(blame(variable));
        let (ca, client_ca) = (file(CA)?, file(CLIENT_CA)?);
        ca.as_ref().map(|pem| authorities(CA, pem)).transpose()?;
        let alone = |variable, other| Err(TlsError { variable, problem: format!("it needs {other} too") });
        let own = match (file(CERT)?, file(KEY)?) {
            (Some(chain), Some(key)) => Some((chain, key)),
            (Some(_), None) => return alone(CERT, KEY),
            (None, Some(_)) => return alone(KEY, CERT),
            // Serving in the clear would pass for mutual TLS.
            (None, None) if client_ca.is_some() => return alone(CLIENT_CA, CERT),
            (None, None) => None,
        };
        let acceptor = own.as_ref().map(|(chain, key)| Acceptor::new(chain, key, client_ca.as_deref())).transpose()?;
        Ok(Self { own, ca, acceptor })
    }

    /// For calls to a role at `host`.
    pub(crate) fn towards(&self, host: &str) -> ClientTlsConfig {
        let name = env_var(SERVER_NAME).unwrap_or_else(|| host.trim_matches(['[', ']']).to_owned());
        let config = ClientTlsConfig::new().domain_name(name);
        let config = match &self.ca {
            Some(ca) => config.ca_certificate(Certificate::from_pem(ca)),
            None => config.with_native_roots(),
        };
        self.own.iter().fold(config, |config, (chain, key)| config.identity(Identity::from_pem(chain, key)))
    }

    /// For a client of Caravan's HTTP API.
    pub fn apply(&self, mut client: reqwest::ClientBuilder) -> reqwest::Result<reqwest::ClientBuilder> {
        if let Some(ca) = &self.ca {
            client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(ca)?);
        }
        if let Some((chain, key)) = &self.own {
            client = client.identity(reqwest::Identity::from_pem(&[chain.as_slice(), key].join(&b'\n'))?);
        }
        Ok(client)
    }
}

impl Acceptor {
    fn new(chain: &[u8], key: &[u8], client_ca: Option<&[u8]>) -> Result<Self, TlsError> {
        let ring = Arc::new(http_client::ring());
        let verifier = match client_ca {
            // A client with no certificate gets through the handshake, as a kubelet's probes have none.
            Some(pem) => WebPkiClientVerifier::builder_with_provider(authorities(CLIENT_CA, pem)?.into(), ring.clone())
                .allow_unauthenticated()
                .build()
                .map_err(blame(CLIENT_CA))?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        // The parser's own message may quote the file.
        let no_key = |_| TlsError { variable: KEY, problem: "it holds no unencrypted private key in PEM".to_owned() };
        let (chain, key) = (certificates(CERT, chain)?, PrivateKeyDer::from_pem_slice(key).map_err(no_key)?);
        let builder = ServerConfig::builder_with_provider(ring).with_safe_default_protocol_versions();
        let builder = builder.map_err(blame(CERT))?.with_client_cert_verifier(verifier);
        let mut config = builder.with_single_cert(chain, key).map_err(blame(KEY))?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { inner: Arc::new(config).into(), is_mutual: client_ca.is_some() })
    }

    /// Also says whether the client has shown all that is asked of it.
    pub(crate) async fn accept(&self, stream: TcpStream) -> io::Result<(TlsStream<TcpStream>, bool)> {
        let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.inner.accept(stream)).await??;
        let is_welcome = !self.is_mutual || stream.get_ref().1.peer_certificates().is_some();
        Ok((stream, is_welcome))
    }
}

fn certificates(variable: &'static str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
    found.ok_or_else(|| TlsError { variable, problem: "it holds no certificate in PEM".to_owned() })
}

fn authorities(variable: &'static str, pem: &[u8]) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    certificates(variable, pem)?.into_iter().try_for_each(|root| roots.add(root)).map_err(blame(variable))?;
    Ok(roots)
}

fn blame<E: Error + 'static>(variable: &'static str) -> impl Fn(E) -> TlsError {
    move |error| TlsError { variable, problem: error_chain(&error) }
}
