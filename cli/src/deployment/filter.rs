//! Commands on filters. They go by their `CACHE.BF*` names, which a server has even where `BF.*`
//! is RedisBloom's.

use anyhow::{Context, Result};
use cacheguard_ids::Quoted;
use cacheguard_ids::cluster::slot_of;
use redis::{ToRedisArgs, Value, cmd};

use super::node::{Fields, parse};
use super::routing::Deployment;

/// From the best to the worst.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FilterState {
    Sealed,
    Suspect,
    Open,
    #[default]
    Missing,
}

impl FilterState {
    pub const ALL: [Self; 4] = [Self::Sealed, Self::Suspect, Self::Open, Self::Missing];

    pub fn name(self) -> &'static str {
        ["sealed", "suspect", "open", "missing"][self as usize]
    }
}

/// What `BF.STATE` says.
#[derive(Default)]
pub struct Filter {
    pub state: FilterState,
    pub items: u64,
    pub rebuild_items: u64,
    pub bytes: u64,
}

impl Filter {
    fn from_reply(reply: Value) -> Result<Self> {
        if matches!(&reply, Value::ServerError(error) if error.details() == Some("not found")) {
            return Ok(Self::default());
        }
        let mut fields: Fields = parse(reply)?;
        let name: String = fields.take("state")?;
        let state = FilterState::ALL.into_iter().find(|it| it.name() == name);
        Ok(Self {
            state: state.with_context(|| format!("the state {name:?} is unknown"))?,
            items: fields.take("items")?,
            rebuild_items: fields.take("rebuild_items")?,
            bytes: fields.take("bytes")?,
        })
    }
}

/// A command's name, its key, and its other arguments.
type FilterCommand<'a, Arguments> = (&'static str, &'a [u8], Arguments);

impl Deployment {
    /// Runs the commands and has `read` take each reply. An error names the filter.
    pub fn on_filters<'a, T>(
        &mut self,
        commands: impl Iterator<Item = FilterCommand<'a, impl ToRedisArgs>>,
        read: fn(Value) -> Result<T>,
    ) -> Result<Vec<T>> {
        let route = |(name, key, arguments)| {
            let mut command = cmd(name);
            command.arg(key).arg(arguments);
            (key, (slot_of(key), command))
        };
        let (keys, commands): (Vec<_>, Vec<_>) = commands.map(route).unzip();
        let read =
            |(key, reply)| read(reply).with_context(|| format!("the filter {}", Quoted::new(key)));
        keys.into_iter()
            .zip(self.run(&commands)?)
            .map(read)
            .collect()
    }

    pub fn filters<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) -> Result<Vec<Filter>> {
        self.on_filters(
            keys.map(|key| ("CACHE.BFSTATE", key, None::<u8>)),
            Filter::from_reply,
        )
    }
}
