//! Enums that the file spells as words.

/// Declares an enum whose variants each have one canonical spelling and any number of aliases.
/// Parsing ignores letter case and treats `_`, `-` and a space alike.
macro_rules! words {
    (
        $(#[$meta:meta])*
        pub enum $name:ident ($noun:literal) {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(bitcode::Encode, bitcode::Decode)]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            /// The other spellings that parse as this variant.
            #[allow(dead_code)]
            pub fn aliases(self) -> &'static [&'static str] {
                match self {
                    $(Self::$variant => &[$($alias),*],)+
                }
            }

            pub fn from_word(text: &str) -> Option<Self> {
                let is = |word| $crate::model::words::same(text.trim(), word);
                $(if is($word) $(|| is($alias))* {
                    return Some(Self::$variant);
                })+
                None
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::model::InvalidValue;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::from_word(text).ok_or_else(|| {
                    let words: Vec<_> = Self::ALL.iter().map(|word| word.as_str()).collect();
                    $crate::model::words::unknown($noun, text, &words)
                })
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                $noun.into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "enum": [$($word),+] })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self.as_str())
            }
        }
    };
}

use super::InvalidValue;

pub fn same(a: &str, b: &str) -> bool {
    let fold =
        |byte: u8| if matches!(byte, b'_' | b' ') { b'-' } else { byte.to_ascii_lowercase() };
    a.len() == b.len() && a.bytes().map(fold).eq(b.bytes().map(fold))
}

pub fn unknown(noun: &str, text: &str, words: &[&str]) -> InvalidValue {
    InvalidValue::new(
        format!("unknown {noun} \"{}\"", text.trim()),
        format!("use one of: {}", words.join(", ")),
    )
}

pub fn flag(text: &str) -> Result<bool, InvalidValue> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "" | "false" | "no" | "off" | "0" | "none" => Ok(false),
        _ => Err(InvalidValue::new(
            format!("\"{text}\" is not a yes or a no"),
            "write true or false",
        )),
    }
}

pub fn count(text: &str) -> Result<u32, InvalidValue> {
    let digits = text.trim().replace(['_', ','], "");
    digits.parse().ok().filter(|&count| count > 0).ok_or_else(|| {
        InvalidValue::new(format!("\"{text}\" is not a count"), "write a whole number, 1 or more")
    })
}
