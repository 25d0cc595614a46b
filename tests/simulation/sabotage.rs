//! Rules broken on purpose, to show that the checks notice.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// The engine is told to grant leases that lapse at once.
    LeasesLapseEarly,
    /// An invalidation drops the value and leaves the tokens valid.
    InvalidationKeepsTokens,
    /// `DEL` empties the entry without the engine hearing of it.
    DeleteKeepsTokens,
    /// The key's expiry is not extended to cover its tokens.
    KeyExpiresUnderToken,
    OpenFilterIsTrusted,
    FilterIsNotTaught,
    EveryLoadIsNested,
    RateIsDropped,
    TimerIsLate,

    /// `VERIFY 0`.
    NothingIsChecked,
    /// A filter is declared complete again whenever its guard comes back.
    ReturningGuardTrustsFilter,

    /// The fill is judged with its tags, but the entry does not keep them.
    TagsAreNotStored,
    /// A fill lands whatever happened to its groups during the load.
    FillIgnoresGroups,
    /// A snapshot holds entries as they were before their groups were invalidated.
    SavedEntriesAreNotJudged,
    /// A snapshot does not say which groups were invalidated.
    GroupsAreNotSaved,
    RestoredEntriesCountAsNew,
    /// The replica does not hear of groups.
    GroupsAreNotReplicated,
    /// Every group invalidation gets a long stale window.
    WindowsAreLengthened,
    SnapshotIsIgnored,
    SettleIsDropped,
    /// A promoted node takes it that no key was invalidated lately.
    PromotionKeepsHistory,
}
