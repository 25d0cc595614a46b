//! Replies, and accessors that panic on a reply of another shape.

use std::collections::BTreeMap;
use std::fmt;

use redis::{FromRedisValue, Value};

#[derive(Clone, PartialEq)]
pub struct Reply(pub Value);

impl fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Reply {
    #[track_caller]
    fn is_not(&self, expected: &str) -> ! {
        panic!("expected {expected}, got {self:?}")
    }

    pub fn is_nil(&self) -> bool {
        self.0 == Value::Nil
    }

    pub fn is_error(&self) -> bool {
        matches!(self.0, Value::ServerError(_))
    }

    /// Asserts that the reply is `OK`.
    #[track_caller]
    pub fn ok(&self) {
        if self.0 != Value::Okay {
            self.is_not("OK");
        }
    }

    #[track_caller]
    pub fn int(&self) -> i64 {
        match self.0 {
            Value::Int(number) => number,
            _ => self.is_not("an integer"),
        }
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Value::BulkString(bytes) => bytes,
            Value::SimpleString(text) | Value::VerbatimString { text, .. } => text.as_bytes(),
            Value::Okay => b"OK",
            _ => self.is_not("a string"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    /// The whole line of an error reply, its code included.
    #[track_caller]
    pub fn error(&self) -> String {
        match &self.0 {
            Value::ServerError(error) => {
                format!("{} {}", error.code(), error.details().unwrap_or_default())
            }
            _ => self.is_not("an error"),
        }
    }

    /// The elements of an array, a set or a push message.
    #[track_caller]
    pub fn array(&self) -> Vec<Self> {
        match &self.0 {
            Value::Array(items) | Value::Set(items) | Value::Push { data: items, .. } => {
                items.iter().cloned().map(Self).collect()
            }
            _ => self.is_not("an array"),
        }
    }

    /// The entries of a map, in either protocol.
    #[track_caller]
    pub fn pairs(&self) -> Vec<(Self, Self)> {
        let Some(pairs) = self.0.as_map_iter() else {
            self.is_not("a map")
        };
        let own = |(name, value): (&Value, &Value)| (Self(name.clone()), Self(value.clone()));
        pairs.map(own).collect()
    }

    /// A map, or the `name:value` lines of `INFO`, by name.
    #[track_caller]
    pub fn fields(&self) -> Fields {
        if !matches!(self.0, Value::BulkString(_) | Value::VerbatimString { .. }) {
            let named = |(name, value): (Self, Self)| (name.text(), value);
            return Fields(self.pairs().into_iter().map(named).collect());
        }
        let field = |line: &str| {
            let (name, value) = line.split_once(':')?;
            Some((name.into(), Self(Value::BulkString(value.into()))))
        };
        Fields(self.text().lines().filter_map(field).collect())
    }

    /// Whatever the `redis` crate can make of the reply.
    #[track_caller]
    pub fn parse<T: FromRedisValue>(&self) -> T {
        match T::from_redis_value_ref(&self.0) {
            Ok(parsed) if !self.is_error() => parsed,
            _ => self.is_not(std::any::type_name::<T>()),
        }
    }

    /// A reply of `CACHE.GETORLOCK` or `CACHE.GET`, checked for the shape that its status has.
    #[track_caller]
    pub fn triple(&self) -> Triple {
        let triple = match self.0.as_sequence() {
            Some([Value::BulkString(status), value, Value::Int(number)]) => {
                Triple::checked(status, value, *number)
            }
            _ => None,
        };
        match triple {
            Some(triple) => triple,
            None => self.is_not("a well-formed status, value and integer"),
        }
    }

    /// A reply of `CACHE.MGETORLOCK`.
    #[track_caller]
    pub fn triples(&self) -> Vec<Triple> {
        self.array().iter().map(Self::triple).collect()
    }
}

/// Named values, from `INFO` or from a map such as `CACHE.STATS` or `CACHE.EXPLAIN`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fields(pub BTreeMap<String, Reply>);

impl Fields {
    #[track_caller]
    pub fn reply(&self, name: &str) -> &Reply {
        match self.0.get(name) {
            Some(value) => value,
            None => panic!("no field {name} in {self:?}"),
        }
    }

    /// The field, if it is there and is text.
    pub fn get(&self, name: &str) -> Option<&str> {
        match &self.0.get(name)?.0 {
            Value::BulkString(bytes) => str::from_utf8(bytes).ok(),
            Value::SimpleString(text) => Some(text),
            _ => None,
        }
    }

    #[track_caller]
    pub fn int(&self, name: &str) -> i64 {
        self.reply(name).parse()
    }

    #[track_caller]
    pub fn float(&self, name: &str) -> f64 {
        self.reply(name).parse()
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> String {
        self.reply(name).parse()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Status {
    Hit,
    Refresh,
    Stale,
    Null,
    Absent,
    Invalid,
    Lock,
    Wait,
    Limited,
    Miss,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Triple {
    pub status: Status,
    pub value: Option<Vec<u8>>,
    /// A token, a delay in milliseconds, or 0.
    pub number: i64,
}

impl Triple {
    fn checked(status: &[u8], value: &Value, number: i64) -> Option<Self> {
        let value = match value {
            Value::BulkString(bytes) => Some(bytes.clone()),
            Value::Nil => None,
            _ => return None,
        };
        let status = match (status, value.is_some(), number) {
            (b"hit", true, 0) => Status::Hit,
            (b"refresh", true, 1..0x10_0000_0000_0000) => Status::Refresh,
            (b"stale", true, 0) => Status::Stale,
            (b"null", false, 0) => Status::Null,
            (b"absent", false, 0) => Status::Absent,
            (b"invalid", false, 0) => Status::Invalid,
            (b"lock", false, 1..0x10_0000_0000_0000) => Status::Lock,
            (b"wait", false, 1..) => Status::Wait,
            (b"limited", false, 1..) => Status::Limited,
            (b"miss", false, 0) => Status::Miss,
            _ => return None,
        };
        Some(Self {
            status,
            value,
            number,
        })
    }

    /// Asserts the status.
    #[track_caller]
    pub fn is(&self, status: Status) -> &Self {
        assert_eq!(self.status, status, "in {self:?}");
        self
    }

    /// Asserts the status and the value.
    #[track_caller]
    pub fn has(&self, status: Status, value: impl AsRef<[u8]>) -> &Self {
        let shown = |bytes: &[u8]| bytes.escape_ascii().to_string();
        let actual = self.is(status).value.as_deref();
        assert_eq!(actual.map(shown), Some(shown(value.as_ref())));
        self
    }

    /// Asserts `lock`, and gives its token.
    #[track_caller]
    pub fn lock(&self) -> i64 {
        self.is(Status::Lock).number
    }

    /// The token of a `lock` or a `refresh`.
    pub fn token(&self) -> Option<i64> {
        matches!(self.status, Status::Lock | Status::Refresh).then_some(self.number)
    }
}
