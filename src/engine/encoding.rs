//! What the stored files have in common: a version, and how they spell digests and values.

use serde::Deserialize;

/// Refuses a stored file of a newer format, before its keys can look damaged.
pub fn check_version(first_json: &[u8], newest: u32) -> Result<(), String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice::<Versioned>(first_json) {
        Ok(Versioned { version }) if version > newest => {
            Err(format!("has version {version}, and this tapwire reads up to {newest}; upgrade tapwire"))
        }
        _ => Ok(()),
    }
}

/// A digest as hex, since JSON readers lose numbers this long.
pub mod digest {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(digest: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{digest:x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(D::Error::custom)
    }
}

/// Digests as one hex text.
pub mod digests {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(digests: &[u128], serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .serialize_str(&hex::encode(digests.iter().flat_map(|digest| digest.to_be_bytes()).collect::<Vec<_>>()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u128>, D::Error> {
        let bytes = hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u128::from_be_bytes).collect())
    }
}

/// A value as itself, with every digit that it had.
pub mod exact {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
    use serde_json::value::RawValue;

    use crate::document::Value;

    pub fn serialize<S: Serializer>(value: &Option<Value>, serializer: S) -> Result<S::Ok, S::Error> {
        let raw = value.as_ref().map(|value| RawValue::from_string(value.to_string()));
        raw.transpose().map_err(ser::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
        let raw = Option::<Box<RawValue>>::deserialize(deserializer)?;
        raw.map(|raw| Value::parse(raw.get().as_bytes())).transpose().map_err(de::Error::custom)
    }
}
