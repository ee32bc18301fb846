//! The flags that several commands share.

use std::path::PathBuf;

use clap::{Args, builder::NonEmptyStringValueParser};
use kbheal_k8s::{Api, connect};
use kbheal_model::Key;

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The user to act as, like system:serviceaccount:kbheal:kbheal
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// Where the KubeBlocks operator runs, to tell its release
    #[arg(long, global = true, value_name = "NAME", default_value = "kb-system", value_parser = NonEmptyStringValueParser::new())]
    operator_namespace: String,
    /// The namespace, or several for commands that look at a fleet [default: the context's for what is given by name, otherwise all]
    #[arg(short, long = "namespace", global = true, value_name = "NAME", value_delimiter = ',')]
    pub namespaces: Vec<String>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> kbheal_k8s::Result<Api> {
        let Self { kubeconfig, context, impersonate, .. } = self;
        let target = connect::Target {
            kubeconfig: kubeconfig.clone(),
            context: context.clone(),
            impersonate: impersonate.clone(),
            operator_namespace: self.operator_namespace.clone(),
        };
        connect::connect(&target).await
    }

    pub fn impersonates(&self) -> bool {
        self.impersonate.is_some()
    }

    /// Takes a name as kbheal prints it, NAMESPACE/NAME, and gives these flags for that namespace with the bare name.
    pub fn narrowed_by(&self, name: &str) -> anyhow::Result<(Self, String)> {
        let Some((namespace, bare)) = name.split_once('/') else { return Ok((self.clone(), name.to_owned())) };
        anyhow::ensure!(!namespace.is_empty() && !bare.is_empty(), "write {name:?} as NAME or as NAMESPACE/NAME");
        anyhow::ensure!(self.includes(namespace), "{name} is not in namespace {}", self.namespaces.join(" or "));
        Ok((Self { namespaces: vec![namespace.to_owned()], ..self.clone() }, bare.to_owned()))
    }

    /// The same for a name that is in the context's namespace unless it or `-n` says otherwise.
    pub fn locate(&self, name: &str, api: &Api) -> anyhow::Result<(Self, Key)> {
        let (narrowed, name) = self.narrowed_by(name)?;
        let namespace = narrowed.only_namespace().unwrap_or(api.default_namespace()).to_owned();
        Ok((Self { namespaces: vec![namespace.clone()], ..narrowed }, Key::new(namespace, name)))
    }

    pub fn includes(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|wanted| wanted == namespace)
    }

    pub fn only_namespace(&self) -> Option<&str> {
        if let [only] = self.namespaces.as_slice() { Some(only) } else { None }
    }
}

#[derive(Args)]
pub struct PolicyPaths {
    /// Policy files, or directories to search for them
    #[arg(long = "policies", required = true, num_args = 1.., value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

pub fn reason(text: &str) -> Result<String, String> {
    (text.len() <= 300).then(|| text.to_owned()).ok_or_else(|| "a reason may have 300 bytes at most".to_owned())
}
