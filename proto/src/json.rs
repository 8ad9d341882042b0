//! The JSON forms of protobuf fields, which `build.rs` attaches to the generated messages.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use std::marker::PhantomData;

pub fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// An enum field, by the lower-case name of its value.
pub struct Enum<E>(PhantomData<E>);

impl<E: Serialize + de::DeserializeOwned + TryFrom<i32> + Into<i32> + Default> Enum<E> {
    pub fn serialize<S: Serializer>(value: &i32, output: S) -> Result<S::Ok, S::Error> {
        E::try_from(*value).unwrap_or_default().serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<i32, D::Error> {
        null_as_default::<D, E>(input).map(Into::into)
    }
}

pub struct OptionalEnum<E>(PhantomData<E>);

impl<E: Serialize + de::DeserializeOwned + TryFrom<i32> + Into<i32> + Default> OptionalEnum<E> {
    pub fn serialize<S: Serializer>(value: &Option<i32>, output: S) -> Result<S::Ok, S::Error> {
        value.and_then(|value| E::try_from(value).ok()).serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i32>, D::Error> {
        Ok(Option::<E>::deserialize(input)?.map(Into::into))
    }
}

/// A timestamp in RFC 3339.
pub mod timestamp {
    use super::*;
    use prost_types::Timestamp;

    pub fn serialize<S: Serializer>(value: &Option<Timestamp>, output: S) -> Result<S::Ok, S::Error> {
        value.map(|time| time.to_string()).serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Timestamp>, D::Error> {
        Option::<String>::deserialize(input)?.map(|text| text.parse().map_err(de::Error::custom)).transpose()
    }
}

pub mod base64_text {
    use super::*;
    use base64::prelude::{BASE64_STANDARD, Engine};

    pub fn serialize<S: Serializer>(bytes: &[u8], output: S) -> Result<S::Ok, S::Error> {
        BASE64_STANDARD.encode(bytes).serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(input)?).map_err(|_| de::Error::custom("it is not Base64"))
    }
}

/// JSON text, as the value that it spells.
pub mod embedded {
    use super::*;
    use serde_json::{Value, value::RawValue};

    pub fn serialize<S: Serializer>(text: &str, output: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(text).map_err(ser::Error::custom)?.serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
        Ok(Value::deserialize(input)?.to_string())
    }
}

pub mod optional_embedded {
    use super::*;
    use serde_json::Value;

    pub fn serialize<S: Serializer>(text: &Option<String>, output: S) -> Result<S::Ok, S::Error> {
        embedded::serialize(text.as_deref().unwrap_or("null"), output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
        Ok(Option::<Value>::deserialize(input)?.map(|value| value.to_string()))
    }
}
