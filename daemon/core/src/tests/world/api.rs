//! The API server: objects by kind and name, and the changes that watches have yet to pick up.

use std::{collections::BTreeMap, rc::Rc};

use crate::model::{Kind, Name, Object, Stored};

pub struct Change {
    pub object: Rc<Object>,
    pub deleted: bool,
}

pub struct Api {
    by_kind: Vec<BTreeMap<String, Rc<Object>>>,
    pub changes: Vec<Change>,
    last_uid: u32,
}

impl Api {
    pub fn new() -> Self {
        Self { by_kind: vec![BTreeMap::new(); Kind::ALL.len()], changes: Vec::new(), last_uid: 0 }
    }

    pub fn new_uid(&mut self) -> Name {
        self.last_uid += 1;
        format!("{:08x}", self.last_uid).into()
    }

    pub fn object(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.by_kind[kind as usize].get(name).map(Rc::as_ref)
    }

    pub fn objects(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.by_kind[kind as usize].values().map(Rc::as_ref)
    }

    pub fn get<T: Stored>(&self, name: &str) -> Option<&T> {
        T::from_object(self.object(T::KIND, name)?)
    }

    pub fn all<'a, T: Stored + 'a>(&'a self) -> impl Iterator<Item = &'a T> {
        self.objects(T::KIND).filter_map(T::from_object)
    }

    pub fn put(&mut self, object: impl Into<Object>) {
        let object = Rc::new(object.into());
        self.by_kind[object.kind() as usize].insert(object.key().name.to_string(), object.clone());
        self.changes.push(Change { object, deleted: false });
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
        self.changes.extend(self.by_kind[kind as usize].remove(name).map(|object| Change { object, deleted: true }));
    }
}
