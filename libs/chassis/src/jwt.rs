//! Checks JWT signatures with ring. Only public-key algorithms exist here, so no published key can serve as a secret.

use jsonwebtoken::crypto::{CryptoProvider, JwkUtils, JwtVerifier};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};
use ring::signature::{
    self as schemes, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm,
};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: |algorithm, key| Ok(Box::new(Check { algorithm: *algorithm, key: key.clone() })),
    jwk_utils: JwkUtils::new_unimplemented(),
};

pub fn install() {
    // It fails only when it has been done before.
    let _ = RING.install_default();
}

struct Check {
    algorithm: Algorithm,
    key: DecodingKey,
}

impl JwtVerifier for Check {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}

impl Verifier<Vec<u8>> for Check {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), Error> {
        let rsa = |scheme: &RsaParameters| match self.key.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                // Some providers publish the modulus with a sign byte, which ring refuses.
                let n = n.strip_prefix(&[0]).unwrap_or(n);
                RsaPublicKeyComponents { n, e: e.as_slice() }.verify(scheme, message, signature).is_ok()
            }
            DecodingKeyKind::SecretOrDer(_) => false,
        };
        let curve = |family, scheme: &'static dyn VerificationAlgorithm| {
            self.key.family() == family
                && matches!(self.key.kind(), DecodingKeyKind::SecretOrDer(point)
                    if UnparsedPublicKey::new(scheme, point).verify(message, signature).is_ok())
        };
        let is_valid = match self.algorithm {
            Algorithm::RS256 => rsa(&schemes::RSA_PKCS1_2048_8192_SHA256),
            Algorithm::RS384 => rsa(&schemes::RSA_PKCS1_2048_8192_SHA384),
            Algorithm::RS512 => rsa(&schemes::RSA_PKCS1_2048_8192_SHA512),
            Algorithm::PS256 => rsa(&schemes::RSA_PSS_2048_8192_SHA256),
            Algorithm::PS384 => rsa(&schemes::RSA_PSS_2048_8192_SHA384),
            Algorithm::PS512 => rsa(&schemes::RSA_PSS_2048_8192_SHA512),
            Algorithm::ES256 => curve(AlgorithmFamily::Ec, &schemes::ECDSA_P256_SHA256_FIXED),
            Algorithm::ES384 => curve(AlgorithmFamily::Ec, &schemes::ECDSA_P384_SHA384_FIXED),
            Algorithm::EdDSA => curve(AlgorithmFamily::Ed, &schemes::ED25519),
            _ => false,
        };
        is_valid.then_some(()).ok_or_else(Error::new)
    }
}
