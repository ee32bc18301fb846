//! The list of the features that take steps.

use kbheal_model::{Key, time::Time};

use crate::{
    Answer, Context, Effect, Failure, Owner, Step, Warning, controller::Controller, directives, fencing, heal,
    pacing::Pacing, records, spare_nodes, trials,
};

/// Among steps of the same priority and namespace, those of an earlier controller come first.
pub(crate) fn all() -> Vec<Box<dyn Controller>> {
    vec![
        Box::new(Copies),
        Box::new(Warnings),
        Box::new(spare_nodes::Spares::default()),
        Box::new(heal::Healer::default()),
        Box::new(directives::Directives),
        Box::new(fencing::Fencing::default()),
        Box::new(records::Records::default()),
        Box::new(trials::Trials::default()),
        Box::new(Teams),
        Box::new(Proofs),
    ]
}

// Policies and guards read the memory of the features below, so the Context holds it.

#[derive(Debug)]
struct Copies;

impl Controller for Copies {
    fn plan(&mut self, context: &mut Context, pacing: &Pacing, now: Time) -> Vec<Step> {
        let Context { accounts, snapshot, policies, options, .. } = context;
        accounts.steps(snapshot, policies, *options, |owner| pacing.is_free(owner, now))
    }

    fn next_look(&self, context: &Context, _: Time) -> Option<Time> {
        context.accounts.next_look()
    }
}

#[derive(Debug)]
struct Warnings;

impl Controller for Warnings {
    fn plan(&mut self, context: &mut Context, _: &Pacing, now: Time) -> Vec<Step> {
        let outage = context.outage().filter(|_| !context.outage.is_told);
        let outage = outage.map(|it| Step::new(Owner::Fleet(Key::default()), Effect::Warn(Warning::MassOutage, it)));
        context.obstacles.warnings(now).chain(outage).collect()
    }

    fn take_in(&mut self, context: &mut Context, step: &Step, _: &Result<Answer, Failure>, _: Time) -> bool {
        context.outage.is_told |= matches!(step.effect, Effect::Warn(Warning::MassOutage, _));
        false
    }
}

#[derive(Debug)]
struct Teams;

impl Controller for Teams {
    fn plan(&mut self, context: &mut Context, _: &Pacing, now: Time) -> Vec<Step> {
        context.teams.steps(&context.snapshot, now).collect()
    }
}

#[derive(Debug)]
struct Proofs;

impl Controller for Proofs {
    fn plan(&mut self, context: &mut Context, _: &Pacing, now: Time) -> Vec<Step> {
        context.proofs.steps(context.inputs(), now).collect()
    }

    fn next_look(&self, context: &Context, now: Time) -> Option<Time> {
        context.proofs.next_look(context.options.settle, now)
    }

    fn take_in(&mut self, context: &mut Context, step: &Step, result: &Result<Answer, Failure>, _: Time) -> bool {
        if let (Owner::Instance(id), Effect::Prove(call), Ok(Answer::Done)) = (&step.owner, &step.effect, result) {
            context.proofs.asked(id, call);
        }
        false
    }
}
