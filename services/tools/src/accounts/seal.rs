//! Encrypts what is stored of an account, and binds it to its row.

use crate::store::AccountKey;
use caravan_chassis::ids::sha256;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SystemRandom, generate};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

const MIN_KEY_BYTES: usize = 32;

/// The first key seals and all open, so a key can be replaced one replica at a time.
pub struct Sealer(Vec<LessSafeKey>);

impl Sealer {
    /// Takes a comma list.
    pub fn new(keys: &str) -> Option<Self> {
        let derive =
            |key: &str| UnboundKey::new(&AES_256_GCM, &sha256(key)).ok().filter(|_| key.len() >= MIN_KEY_BYTES);
        keys.split(',').map(|key| derive(key.trim()).map(LessSafeKey::new)).collect::<Option<_>>().map(Self)
    }

    pub fn seal(&self, row: &AccountKey, value: &impl Serialize) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).expect("the system provides randomness").expose();
        let mut sealed = json!(value).to_string().into_bytes();
        let done = self.0[0].seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), place(row), &mut sealed);
        done.expect("it is smaller than 64 GB");
        [&nonce[..], &sealed].concat()
    }

    pub fn open<T: DeserializeOwned>(&self, row: &AccountKey, sealed: &[u8]) -> Option<T> {
        let (nonce, sealed) = sealed.split_first_chunk()?;
        self.0.iter().find_map(|key| {
            let mut copy = sealed.to_vec();
            serde_json::from_slice(key.open_in_place(Nonce::assume_unique_for_key(*nonce), place(row), &mut copy).ok()?)
                .ok()
        })
    }
}

fn place(row: &AccountKey) -> Aad<String> {
    Aad::from(json!([row.tenant_id, row.user, row.server, row.fingerprint]).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_opens_with_any_listed_key_and_only_in_its_own_row() {
        let row = |user: &str| AccountKey {
            user: user.into(),
            tenant_id: "t".into(),
            server: "s".into(),
            fingerprint: "f".into(),
        };
        let (old, new) = ("o".repeat(32), "n".repeat(32));
        let sealed = Sealer::new(&old).unwrap().seal(&row("ann"), &"secret");
        let open = |keys: &str, user| Sealer::new(keys).unwrap().open::<String>(&row(user), &sealed);
        assert_eq!(open(&format!("{new}, {old}"), "ann").unwrap(), "secret");
        assert_eq!((open(&new, "ann"), open(&old, "bob")), (None, None));
        assert!(Sealer::new("short").is_none());
    }
}
