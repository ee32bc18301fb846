//! The database servers that the proofs are tested against.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::packages::install_packages;
use crate::OrFail;
use crate::process::run_to_end;

#[derive(Clone, Copy, Debug)]
pub enum Database {
    /// With etcd, and each of [`Database::PATRONI_VERSIONS`] in `patroni-<version>`, a folder for PYTHONPATH.
    Postgresql,
    Mysql,
    Redis,
    Etcd,
    /// With pymongo, since the package has no shell.
    Mongodb,
    /// The jars are in `libs`.
    Kafka,
    Rabbitmq,
    Opensearch,
}

impl Database {
    /// One that does not report whether a replica streams, and one that does.
    pub const PATRONI_VERSIONS: [&str; 2] = ["3.0.2", "4.1.5"];

    /// The folder in the cache whose `bin` has the programs. PATH is not consulted, since the versions matter.
    pub fn prefix(self) -> PathBuf {
        self.find().with_context(|| format!("cannot install {self:?}")).or_fail()
    }

    fn find(self) -> Result<PathBuf> {
        let (folder, packages): (_, &[_]) = match self {
            Self::Postgresql => ("postgresql-16", &["postgresql=16", "etcd", "python=3.12", "pip", "psycopg2"]),
            Self::Mysql => ("mysql-8.0", &["mysql-server=8.0.33", "mysql-client=8.0.33"]),
            Self::Redis => ("redis-7.2", &["redis-server=7.2", "openssl"]),
            Self::Etcd => ("etcd-3.4", &["etcd=3.4"]),
            Self::Mongodb => ("mongodb-8.0", &["mongodb=8.0", "python=3.12", "pymongo"]),
            Self::Kafka => (
                "kafka-3.9",
                &["openjdk=21", "org.apache.kafka:kafka_2.13:3.9.0", "org.apache.kafka:kafka-tools:3.9.0"],
            ),
            Self::Rabbitmq => ("rabbitmq-4.1", &["rabbitmq-server=4.1.3"]),
            Self::Opensearch => ("opensearch-2.19", &["opensearch=2.19.1", "openjdk=21"]),
        };
        install_packages(folder, packages, |prefix| match self {
            Self::Postgresql => add_patroni(prefix),
            _ => Ok(()),
        })
    }
}

/// conda-forge has no Patroni, and Debian has a single version.
fn add_patroni(prefix: &Path) -> Result<()> {
    Database::PATRONI_VERSIONS.into_iter().try_for_each(|version| {
        let mut pip = Command::new(prefix.join("bin/python"));
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--target"]);
        run_to_end(pip.arg(prefix.join(format!("patroni-{version}"))).arg(format!("patroni[etcd3]=={version}")))
    })
}
