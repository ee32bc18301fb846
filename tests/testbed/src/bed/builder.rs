//! Starting a bed.

use std::path::Path;

use anyhow::Result;

use super::Bed;
use crate::kubeblocks::{crds, engine, real};
use crate::machines::{Machines, agent::Launcher, logs};
use crate::plane::{Extent, Plane};
use crate::simulation::Simulation;
use crate::{Kind, NodeSpec, Object, OrFail, Storage, Version};

#[derive(Default)]
pub struct BedBuilder {
    version: Option<Version>,
    machines: Option<Vec<NodeSpec>>,
    extent: Extent,
    without_crds: bool,
    stand_in: bool,
}

impl BedBuilder {
    /// In place of `KUBEBLOCKS_VERSION`. If the two differ, the stand-in plays the operator.
    pub fn version(self, version: Version) -> Self {
        Self { version: Some(version), ..self }
    }

    /// The stand-in plays the operator even if `KUBEBLOCKS_BIN` names the real one.
    pub fn stand_in(self) -> Self {
        Self { stand_in: true, ..self }
    }

    /// `node-0` and so on.
    pub fn nodes(self, count: usize) -> Self {
        self.machines((0..count).map(|index| NodeSpec::new(&format!("node-{index}"))))
    }

    pub fn machines(self, machines: impl IntoIterator<Item = NodeSpec>) -> Self {
        Self { machines: Some(machines.into_iter().collect()), ..self }
    }

    /// Only etcd, the API server and the KubeBlocks CRDs: nothing touches what a test creates.
    pub fn bare(self) -> Self {
        Self { extent: Extent::Bare, ..self }
    }

    /// Also runs Deployments and disruption budgets, and enforces namespaces' Pod Security labels.
    pub fn with_deployments(self) -> Self {
        Self { extent: Extent::Deployments, ..self }
    }

    /// Bare, and with no trace of KubeBlocks.
    pub fn without_crds(self) -> Self {
        Self { without_crds: true, ..self.bare() }
    }

    pub async fn start(self) -> Bed {
        let builder = if self.machines.is_none() { self.nodes(5) } else { self };
        let version = builder.version.map_or_else(Version::from_env, Ok).or_fail();
        let may_be_real = builder.extent != Extent::Bare && !builder.stand_in;
        let programs = if may_be_real { real::programs(version).or_fail() } else { None };
        let plane = Plane::new(version, builder.extent).await.or_fail();
        let api = plane.api("testbed").or_fail();
        let mut bed = Bed { api, simulation: None, real_operator: programs.clone(), daemons: 0.into(), plane };
        builder.bring_up(&mut bed, programs.as_deref()).await.or_fail();
        bed
    }

    async fn bring_up(self, bed: &mut Bed, programs: Option<&Path>) -> Result<()> {
        let (plane, api) = (&bed.plane, &bed.api);
        plane.start_etcd().await?;
        plane.start_apiserver().await?;
        // Before the controllers: the garbage collector is slow to notice new kinds.
        if !self.without_crds {
            crds::install(api, programs.is_some()).await?;
        }
        if self.extent == Extent::Bare {
            return Ok(());
        }
        plane.start_controllers()?;
        if let Some(programs) = programs {
            real::start(plane, api, programs).await?;
        }
        for storage in Storage::ALL {
            api.create(Kind::StorageClass, storage.class()).await?;
        }
        engine::install(api).await?;

        let launcher = Launcher { program: programs.map(|folder| folder.join("kbagent")), dir: plane.dir().into() };
        let machines = Machines { network: plane.port.number, launcher, ..Machines::default() };
        let simulation = Simulation::start(plane, api.version, machines, programs.is_none())?;
        logs::serve(plane, simulation.clone())?;
        bed.simulation = Some(simulation);
        for machine in self.machines.unwrap_or_default() {
            bed.register(machine).await?;
        }

        let has_phase =
            async |kind, name, phase| matches!(api.get(kind, name).await, Ok(Some(it)) if it.phase() == phase);
        let operator_ready = async || {
            has_phase(Kind::ComponentDefinition, engine::ENGINE, "Available").await
                && has_phase(Kind::BackupRepo, engine::REPO, "Ready").await
        };
        plane.wait_until("the operator", operator_ready).await?;
        // Nodes are born tainted, so this also shows that the controller manager is at work.
        let untainted = |node: &serde_json::Value| node.items("/spec/taints").is_empty();
        plane
            .wait_until("every node", async || api.list(Kind::Node).await.is_ok_and(|it| it.iter().all(untainted)))
            .await
    }
}
