//! `plan --from` a large snapshot, beside serde_json merely skipping over it.

use std::{
    fs::{self, File},
    io::{BufReader, BufWriter},
    process::Command,
};

use kbheal_testbed::repository_file;
use serde::de::IgnoredAny;

use crate::{
    KBHEAL,
    fleet::{Fleet, NOW},
    meter::{median, run, timed},
};

pub fn measure() -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    Fleet::new(1000, 3000)?.write_list(BufWriter::new(&file))?;
    let (mut held, mut streamed, mut planned, mut peak) = (Vec::new(), Vec::new(), Vec::new(), 0.0);
    for _ in 0..5 {
        let (time, skipped) = timed(|| anyhow::Ok(serde_json::from_slice::<IgnoredAny>(&fs::read(&file)?)?));
        held.push(skipped.map(|_| time)?);
        let (time, skipped) =
            timed(|| anyhow::Ok(serde_json::from_reader::<_, IgnoredAny>(BufReader::new(File::open(&file)?))?));
        streamed.push(skipped.map(|_| time)?);
        let mut plan = Command::new(KBHEAL);
        plan.args(["plan", "--now", NOW, "--policies"]).arg(repository_file("policies")).arg("--from").arg(file.path());
        let (time, memory) = run(&mut plan)?;
        planned.push(time);
        peak = memory.max(peak);
    }
    let plan = median(&planned);
    println!("plan from {} MB: {plan:.2?}, peak {peak:.1} MiB", file.as_file().metadata()?.len() / 1_000_000);
    for (how, skip) in [("read whole", median(&held)), ("streamed", median(&streamed))] {
        println!("a bare skip, {how}: {skip:.2?}; plan takes {:.2} times that", plan.div_duration_f64(skip));
    }
    Ok(())
}
