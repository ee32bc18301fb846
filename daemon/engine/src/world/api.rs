//! The API server: objects by kind and name, and the changes that watches have yet to pick up.

use std::{collections::BTreeMap, rc::Rc};

use kbheal_model::{Key, Kind, Object, Stored, Text};

pub struct Change {
    pub object: Rc<Object>,
    pub deleted: bool,
}

/// Only Backups can have namesakes in other namespaces, so everything else is found by its name alone.
#[derive(Default)]
pub struct Api {
    by_kind: [BTreeMap<String, Vec<Rc<Object>>>; Kind::ALL.len()],
    pub changes: Vec<Change>,
    /// Counts the changes to anything but kbheal's records, which no controller reads.
    pub revision: u64,
    last_uid: u32,
    last_resource_version: u64,
}

impl Api {
    pub fn new_uid(&mut self) -> Text {
        self.last_uid += 1;
        format!("{:08x}", self.last_uid).into()
    }

    /// PolicyTests can state names that follow from UIDs, so the records that came later than those take none.
    pub(super) fn new_record_uid(&mut self, kind: Kind) -> Text {
        match kind {
            Kind::Incident | Kind::PostProvisionRun => self.new_uid(),
            _ => self.new_uid_aside(),
        }
    }

    pub(super) fn new_uid_aside(&self) -> Text {
        format!("aside-{}", self.last_resource_version).into()
    }

    pub fn object(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.by_kind[kind as usize].get(name)?.first().map(Rc::as_ref)
    }

    pub fn find(&self, kind: Kind, key: &Key) -> Option<&Object> {
        self.by_kind[kind as usize].get(key.name.as_str())?.iter().map(Rc::as_ref).find(|object| object.key() == key)
    }

    pub fn objects(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.by_kind[kind as usize].values().flatten().map(Rc::as_ref)
    }

    pub fn get<T: Stored>(&self, name: &str) -> Option<&T> {
        T::from_object(self.object(T::KIND, name)?)
    }

    pub fn all<'a, T: Stored + 'a>(&'a self) -> impl Iterator<Item = &'a T> {
        self.objects(T::KIND).filter_map(T::from_object)
    }

    pub fn put(&mut self, object: impl Into<Object>) {
        let mut object = object.into();
        self.last_resource_version += 1;
        let version = self.last_resource_version;
        match &mut object {
            Object::Incident(incident) => incident.resource_version = Some(version.to_string().into()),
            Object::PostProvisionRun(run) => run.resource_version = Some(version.to_string().into()),
            Object::Directive(directive) => directive.resource_version = Some(version.to_string().into()),
            Object::RebuildRecord(record) => record.resource_version = Some(version.to_string().into()),
            Object::CopyAccount(account) => account.resource_version = Some(version.to_string().into()),
            Object::TeamPolicy(policy) => policy.resource_version = Some(version.to_string().into()),
            Object::TeamPause(pause) => pause.resource_version = Some(version.to_string().into()),
            Object::Component(component) => component.resource_version = version.to_string(),
            _ => {}
        }
        let object = Rc::new(object);
        let namesakes = self.by_kind[object.kind() as usize].entry(object.key().name.to_string()).or_default();
        namesakes.retain(|other| other.key() != object.key());
        namesakes.push(object.clone());
        self.note(Change { object, deleted: false });
    }

    /// Does nothing if the object does not exist.
    pub fn edit<T: Stored + Clone + PartialEq>(&mut self, name: &str, change: impl FnOnce(&mut T)) {
        let Some(before) = self.get::<T>(name) else { return };
        let mut after = before.clone();
        change(&mut after);
        if after != *before {
            self.put(after);
        }
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        for object in self.by_kind[kind as usize].remove(name).unwrap_or_default() {
            self.note(Change { object, deleted: true });
        }
    }

    fn note(&mut self, change: Change) {
        self.revision += u64::from(!change.object.kind().is_kbheals());
        self.changes.push(change);
    }
}
