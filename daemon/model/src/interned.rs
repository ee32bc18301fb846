//! A string that is stored once, however many objects have it.
//!
//! Most of a fleet's text is repeats: namespaces, label keys, phases, and the names by which objects refer to each
//! other. Interning libraries either never free a string or take twice the room for each reference.

use std::{
    borrow::{Borrow, Cow},
    collections::HashSet,
    fmt,
    ops::Deref,
    sync::{LazyLock, Mutex, PoisonError},
};

use arcstr::ArcStr;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Visitor};

const FEWEST_BETWEEN_SWEEPS: usize = 1024;

/// Compares, orders and hashes as its text.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(ArcStr);

#[derive(Default)]
struct Pool {
    names: HashSet<ArcStr, foldhash::fast::RandomState>,
    sweep_at: usize,
}

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);

impl Pool {
    fn intern(&mut self, text: &str) -> ArcStr {
        if let Some(known) = self.names.get(text) {
            return known.clone();
        }
        if self.names.len() >= self.sweep_at {
            self.names.retain(|name| ArcStr::strong_count(name) != Some(1));
            self.sweep_at = self.names.len() + FEWEST_BETWEEN_SWEEPS.max(self.names.len() / 16);
        }
        let name = ArcStr::from(text);
        self.names.insert(name.clone());
        name
    }
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        match text {
            "" => Self::default(),
            _ => Self(POOL.lock().unwrap_or_else(PoisonError::into_inner).intern(text)),
        }
    }
}

impl From<&String> for Text {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Text> for Text {
    fn from(name: &Text) -> Self {
        name.clone()
    }
}

impl From<Text> for String {
    fn from(name: Text) -> Self {
        name.as_str().to_owned()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

macro_rules! compares_with {
    ($($text:ty),+) => {$(
        impl PartialEq<$text> for Text {
            fn eq(&self, other: &$text) -> bool {
                self.as_str() == &other[..]
            }
        }

        impl PartialEq<Text> for $text {
            fn eq(&self, other: &Text) -> bool {
                other == self
            }
        }
    )+};
}

compares_with!(str, &str, String);

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), out)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct TextVisitor;
        impl Visitor<'_> for TextVisitor {
            type Value = Text;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(text.into())
            }
        }
        input.deserialize_string(TextVisitor)
    }
}

impl JsonSchema for Text {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[test]
fn a_name_is_stored_once_and_freed_when_nothing_has_it() {
    let mut pool = Pool::default();
    let kept = pool.intern("kept");
    (0..10 * FEWEST_BETWEEN_SWEEPS).for_each(|number| drop(pool.intern(&number.to_string())));
    assert!(ArcStr::ptr_eq(&kept, &pool.intern("kept")));
    assert!(pool.names.len() <= FEWEST_BETWEEN_SWEEPS + 1);
}
