//! Sealing, trust and generations.

use super::*;
use crate::filter::{Error, State};

fn sealed(items: u64) -> Filter {
    let mut filter = filter(0.001, 1000, 2);
    add_all(&mut filter, &ids(0..items));
    assert_eq!(filter.seal(None, None, EPOCH), Ok(()));
    filter
}

fn rebuild(filter: &mut Filter, id: u64) {
    let spec = filter.successor(Capacity::DEFAULT);
    filter.rebuild(spec, id, id, EPOCH, &Limits::NONE).unwrap();
}

#[test]
fn a_seal_holds_for_one_epoch_and_can_be_renewed() {
    let mut filter = sealed(10);
    assert_eq!(
        (filter.state(EPOCH), filter.state(EPOCH + 1)),
        (State::Sealed, State::Suspect)
    );
    assert_eq!(filter.seal(None, None, EPOCH + 1), Ok(()));
    assert_eq!(filter.state(EPOCH + 1), State::Sealed);
    assert!(filter.unseal() && !filter.unseal());
    assert_eq!(filter.state(EPOCH + 1), State::Open);
}

#[test]
fn a_rebuild_forgets_what_it_was_not_given_and_keeps_what_came_meanwhile() {
    let mut filter = sealed(1000);
    rebuild(&mut filter, 1);
    add_all(&mut filter, &ids(0..600));
    add_all(&mut filter, &ids(5000..5010));
    assert_eq!(count_present(&filter, &ids(0..1000)), 1000);
    assert_eq!(filter.seal(Some(1), None, EPOCH), Ok(()));
    assert_eq!((filter.state(EPOCH), filter.build()), (State::Sealed, None));
    assert_eq!(
        count_present(&filter, &[ids(0..600), ids(5000..5010)].concat()),
        610
    );
    assert_eq!(count_present(&filter, &ids(600..1000)), 0);
}

#[test]
fn a_build_that_is_short_replaced_or_abandoned_does_not_seal() {
    let mut filter = sealed(1000);
    rebuild(&mut filter, 1);
    add_all(&mut filter, &ids(0..400));
    let before = saved(&filter);
    assert!(matches!(
        filter.seal(Some(1), None, EPOCH),
        Err(Error::TooFew { held: 400, .. })
    ));
    assert!(matches!(
        filter.seal(Some(1), Some(402), EPOCH),
        Err(Error::TooFew { .. })
    ));
    assert_eq!(saved(&filter), before);

    rebuild(&mut filter, 2);
    add_all(&mut filter, &ids(0..1000));
    assert_eq!(filter.seal(Some(1), None, EPOCH), Err(Error::WrongBuild));
    filter.unseal();
    assert_eq!(filter.seal(Some(2), None, EPOCH), Err(Error::WrongBuild));
}

#[test]
fn an_empty_filter_seals_only_when_nothing_is_expected() {
    let mut filter = filter(0.25, 10, 2);
    assert_eq!(
        filter.seal(None, None, EPOCH),
        Err(Error::TooFew {
            held: 0,
            expected: 1
        })
    );
    assert_eq!(filter.seal(None, Some(0), EPOCH), Ok(()));
}

#[test]
fn a_complete_filter_seals_although_false_positives_went_uncounted() {
    let items = ids(0..3000);
    for seed in 0..100 {
        for (rate, capacity, count) in [
            (0.25, 10, 3000),
            (0.01, 100, 3000),
            (0.01, 100, 100),
            (0.1, 9, 9),
        ] {
            let mut filter = Filter::new(spec(rate, capacity, 2), seed, &Limits::NONE).unwrap();
            add_all(&mut filter, &items[..count]);
            assert_eq!(filter.seal(None, Some(count as u64), EPOCH), Ok(()));
        }
    }
}

#[test]
fn a_build_that_spans_a_restart_or_a_promotion_seals_as_suspect() {
    let mut promoted = sealed(10);
    rebuild(&mut promoted, 1);
    add_all(&mut promoted, &ids(0..10));
    let mut restarted = Filter::from_header(&promoted.header(), &Limits::NONE).unwrap();
    for (filter, epoch) in [(&mut promoted, EPOCH + 1), (&mut restarted, EPOCH)] {
        filter.seal(Some(1), None, epoch).unwrap();
        assert_eq!(filter.state(epoch), State::Suspect);
    }
}

#[test]
fn a_full_old_generation_opens_the_filter_but_loses_no_add() {
    let mut filter = filter(0.001, 10, 0);
    add_all(&mut filter, &ids(0..10));
    filter.seal(None, None, EPOCH).unwrap();
    rebuild(&mut filter, 1);
    let items = ids(0..2000);
    let added = filter.add_each(slices(&items), &Limits::NONE, |_| {});
    assert!(added.error.is_none() && added.new > 1980);
    assert_eq!(filter.state(EPOCH), State::Open);

    let mut abandoned = filter.try_clone(&Limits::NONE).unwrap();
    abandoned.unseal();
    assert_eq!(count_present(&abandoned, &items), 2000);

    filter.seal(Some(1), Some(2000), EPOCH).unwrap();
    assert_eq!(filter.state(EPOCH), State::Sealed);
    assert_eq!(count_present(&filter, &items), 2000);
    assert!(filter.estimated_error() < 0.001);
}

#[test]
fn a_next_generation_that_ran_out_of_room_never_seals_and_spares_the_old() {
    let mut filter = sealed(10);
    rebuild(&mut filter, 1);
    let added = filter.add_each(slices(&ids(0..500)), &Limits::new(0, &|_| true), |_| {});
    assert_eq!((added.error, added.ran_out), (None, true));
    assert_eq!(filter.seal(Some(1), Some(0), EPOCH), Err(Error::Lossy));
    assert_eq!(filter.state(EPOCH), State::Sealed);
}

#[test]
fn a_rebuild_over_the_limit_leaves_the_one_under_way() {
    let mut filter = sealed(10);
    rebuild(&mut filter, 1);
    let limits = Limits::new(1 << 20, &|_| true);
    let refused = filter.rebuild(spec(0.01, 1 << 30, 2), 2, 2, EPOCH, &limits);
    assert!(matches!(refused, Err(Error::TooBig { .. })));
    assert_eq!(filter.build(), Some((1, 0)));
}
