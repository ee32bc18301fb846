//! A Ready member goes only if a majority of those that vote remains.

use super::*;

/// One member for each role, from n1 on. The definition says that `voting` do, and the recipe gives `quorum`.
fn group(roles: &[&str], voting: &[&str], quorum: bool) -> World {
    let mut world = World::with(Blueprint::on("db", &["n1", "n2", "n3", "n4", "n5"][..roles.len()]));
    let voting_roles = voting.iter().copied().map(Text::from).collect();
    world.api.edit("db-mysql", |set: &mut InstanceSet| set.voting_roles = voting_roles);
    for (ordinal, role) in roles.iter().enumerate() {
        world.set_role(&format!("db-mysql-{ordinal}"), role);
    }
    let failing = json!({"when": "node.taints.exists(it, it.key == 'failing')", "rebuild": {"evacuate": true}});
    let repair = json!({"when": "'stuck' in pod.labels", "rebuild": {"allowReady": true}});
    let spec = json!({"from": [{"source": "Replica"}], "proof": {"opsDefinition": "check"}, "quorum": quorum});
    world.load(&[policy("failing-disk", failing), policy("repair", repair), recipe(spec)]);
    world.tick();
    world
}

fn mark_as_stuck(world: &mut World) {
    world.api.edit(DB1, |pod: &mut Pod| pod.labels.insert("stuck".into(), "yes".into()));
}

const BOTH: &[&str] = &["primary", "secondary"];

#[test]
fn one_of_two_voters_stays_and_any_other_member_goes() {
    let causes: [Change; 3] =
        [|world| world.evacuate("n2", "ada"), |world| world.taint("n2", "failing", "PreferNoSchedule"), mark_as_stuck];
    for (roles, voting, quorum, goes) in [
        (BOTH, BOTH, false, false),
        (BOTH, &[], true, false),
        (&["primary", "secondary", "learner"], BOTH, false, false),
        (&["primary", "secondary", "learner"], BOTH, true, false),
        (&["primary", "secondary", "observer"], &[], true, false),
        (BOTH, &[], false, true),
        (&["primary", "secondary", "secondary"], BOTH, false, true),
        (&["primary", "learner", "secondary"], BOTH, true, true),
        (&["primary", "learner"], BOTH, true, true),
    ] {
        for cause in causes {
            let mut world = group(roles, voting, quorum);
            cause(&mut world);
            world.pass("6m");
            assert_eq!(!world.requests.is_empty(), goes, "{roles:?} {voting:?} {quorum}\n{}", world.records());
            if !goes {
                world.assert_held(DB1, &[InstanceHealthy]);
                world.assert_recorded("no quorum would be left");
            }
        }
    }
}

#[test]
fn a_repair_waits_while_too_few_of_the_other_voters_are_well() {
    for roles in [
        &["primary", "secondary", "secondary", "secondary"][..],
        &["primary", "secondary", "secondary", "learner", "learner"],
    ] {
        let mut world = group(roles, BOTH, false);
        world.cut_off("n3");
        mark_as_stuck(&mut world);
        world.pass("10m");
        world.assert_held(DB1, &[StillNeeded]);
        world.assert_recorded("No quorum would be left");
    }
}

#[test]
fn a_learner_is_no_heir() {
    let mut world = group(&["primary", "learner", "secondary", "secondary"], BOTH, false);
    world.evacuate("n1", "ada");
    world.pass_until_requested();
    assert_eq!(world.heirs, [DB2]);
}

#[test]
fn the_votes_that_the_operator_makes_up_for_a_component_without_a_definition_do_not_count() {
    let mut world = group(BOTH, BOTH, false);
    world.api.edit("db-mysql", |component: &mut Component| component.definition = Text::default());
    world.evacuate("n2", "ada");
    world.pass("6m");
    world.assert_held(DB1, &[AwaitingApproval]);
}
