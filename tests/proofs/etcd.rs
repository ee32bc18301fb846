//! etcd's steps and proof. The members are started as the addon starts them, from a file on the volume.

use std::fs;

use kbheal_model::incident::TaskKind;
use kbheal_testbed::*;

use crate::{
    PATIENCE,
    script::{Answer, Pod},
};

const DEFINITION: &str = "etcd-3-1.0.2";

struct Etcd(Servers);

impl Etcd {
    /// On an empty volume. Like a kubelet, it starts the member again whenever it exits.
    fn start(&self, member: u8) -> Server {
        let (data, address) = (self.0.data(member), self.0.address(member));
        let all =
            Vec::from_iter((0..3).map(|it| format!("shop-etcd-{it}=http://{}:2380", self.0.address(it)))).join(",");
        let settings = format!(
            "name: shop-etcd-{member}\ndata-dir: {}/default.etcd\nwal-dir:\nstrict-reconfig-check: false\n\
             listen-peer-urls: http://{address}:2380\ninitial-advertise-peer-urls: http://{address}:2380\n\
             listen-client-urls: http://{address}:2379\nadvertise-client-urls: http://{address}:2379\n\
             initial-cluster: {all}\ninitial-cluster-state: 'new'\n",
            data.display()
        );
        let _ = fs::remove_dir_all(&data);
        fs::create_dir(&data).and_then(|()| fs::write(data.join("etcd.conf"), settings)).expect("a volume");
        let line = format!("while true; do etcd --config-file data-{member}/etcd.conf || sleep 1; done");
        self.0.start(&format!("etcd-{member}"), &line)
    }

    fn ask(&self, member: u8, command: &str) -> Result<String, String> {
        self.0.run(&format!("etcdctl --endpoints {}:2379 {command}", self.0.address(member)), &[])
    }

    fn pod(&self, member: u8) -> Pod<'_> {
        let names = Vec::from_iter((0..3).map(|it| format!("shop-etcd-{it}.shop-etcd-headless")));
        Pod::new(&self.0, DEFINITION, &["shop-etcd"; 3])
            .with("CURRENT_POD_NAME", format!("shop-etcd-{member}"))
            .with("PEER_FQDNS", names.join(","))
            .with("CONFIG_FILE_PATH", self.0.data(member).join("etcd.conf").display())
            .with("DATA_DIR", self.0.data(member).join("default.etcd").display())
    }

    async fn with_a_key() -> (Self, [Option<Server>; 3]) {
        let etcd = Self(Servers::of(Database::Etcd));
        let members = [0, 1, 2].map(|member| Some(etcd.start(member)));
        for member in 0..3 {
            eventually("it takes a write", PATIENCE, async || etcd.ask(member, "put old 1")).await;
        }
        (etcd, members)
    }
}

#[tokio::test]
async fn a_blank_member_joins_under_a_new_id_and_a_sound_one_is_left_alone() {
    let (etcd, mut members) = Etcd::with_a_key().await;
    let join = |member| etcd.pod(member).taking(DEFINITION, TaskKind::After).prove("shop-etcd-2");
    let listed = etcd.ask(0, "member list");
    assert_eq!(join(2), Answer::Yes);
    members[2] = None;
    assert_eq!((join(2), etcd.ask(0, "member list")), (Answer::Yes, listed.clone()), "it is down, but has its data");

    eventually("two members take a write", PATIENCE, async || etcd.ask(0, "put new 2")).await;
    assert_eq!(etcd.pod(1).taking(DEFINITION, TaskKind::Check).prove("shop-etcd-2"), Answer::Yes);
    members[2] = Some(etcd.start(2));
    assert_eq!((join(1), etcd.ask(0, "member list")), (Answer::Yes, listed.clone()), "only its own pod acts");
    assert_eq!(etcd.pod(1).prove("shop-etcd-2"), Answer::Untaken);
    eventually("it joins", PATIENCE, async || join(2) == Answer::Yes).await;
    assert_eq!(etcd.pod(1).prove("shop-etcd-2"), Answer::Yes);
    assert_eq!(etcd.ask(2, "get a z --print-value-only --consistency s").as_deref(), Ok("2\n1"));
    assert_ne!(etcd.ask(0, "member list"), listed);
    assert_eq!(etcd.pod(2).with_primary("shop-etcd-2").prove("shop-etcd-2"), Answer::Untaken, "it vouches for itself");

    members[1] = None;
    eventually("its vote counts", PATIENCE, async || etcd.ask(2, "put last 3")).await;
}

#[tokio::test]
async fn no_member_is_given_up_while_another_is_down() {
    let (etcd, mut members) = Etcd::with_a_key().await;
    members[1] = None;
    eventually("two members take a write", PATIENCE, async || etcd.ask(0, "put new 2")).await;
    assert_eq!(etcd.pod(0).taking(DEFINITION, TaskKind::Check).prove("shop-etcd-2"), Answer::No);
}

#[tokio::test]
async fn a_join_that_was_cut_short_goes_on() {
    let (etcd, mut members) = Etcd::with_a_key().await;
    let listed = etcd.ask(0, "member list").unwrap();
    let id = listed.lines().find(|line| line.contains("shop-etcd-2")).and_then(|line| line.split(',').next()).unwrap();
    members[2] = None;
    eventually("it is removed", PATIENCE, async || etcd.ask(0, &format!("member remove {id}"))).await;
    members[2] = Some(etcd.start(2));
    eventually("it has written its old ID", PATIENCE, async || etcd.0.data(2).join("default.etcd/member/wal").exists())
        .await;
    let join = etcd.pod(2).taking(DEFINITION, TaskKind::After);
    eventually("it joins", PATIENCE, async || join.prove("shop-etcd-2") == Answer::Yes).await;
    assert_eq!(etcd.pod(0).prove("shop-etcd-2"), Answer::Yes);
    assert_eq!(etcd.ask(2, "get old --print-value-only --consistency s").as_deref(), Ok("1"));
}
