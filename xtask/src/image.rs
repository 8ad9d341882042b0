//! `cargo xtask image`: the container image as an archive, with no base image and no container engine.

use crate::deployment::tool;
use crate::dist;
use crate::shell::{Result, Scratch, VERSION, options, run, workspace};
use std::fs;
use std::process::Command;

pub fn build(args: &[String]) -> Result {
    let [binary, tag] = options(args, ["--binary", "--tag"])?;
    let tag = tag.map_or_else(|| format!("localhost/caravan:{VERSION}"), str::to_owned);
    // Static glibc is safe here, where the image decides how names are resolved.
    let static_build = || dist::build(None, &["-C", "target-feature=+crt-static"]);
    let binary = binary.map_or_else(static_build, |given| Ok(fs::canonicalize(given)?))?;
    let scratch = Scratch::new()?;
    let (sources, archive) = (workspace().join("infra/image"), workspace().join("target/caravan-image.tar"));
    run(Command::new(sources.join("rootfs.sh")).arg(binary).arg(scratch.0.join("rootfs")))?;

    // Nothing is pulled, but Buildah insists on a policy for it.
    fs::write(scratch.0.join("policy.json"), r#"{"default": [{"type": "insecureAcceptAnything"}]}"#)?;
    let buildah = |verb| {
        let mut command = tool("buildah")?;
        command.arg("--root").arg(scratch.0.join("store")).arg("--runroot").arg(scratch.0.join("run"));
        command.args(["--storage-driver=vfs", verb, "--quiet", "--signature-policy=policy.json"]);
        command.current_dir(&scratch.0);
        Result::Ok(command)
    };
    run(buildah("build")?.args(["--pull=never", "--build-context=rootfs=rootfs", "--tag", &tag]).arg(sources))?;
    run(buildah("push")?.args([&tag, &format!("docker-archive:image.tar:{tag}")]))?;
    fs::copy(scratch.0.join("image.tar"), &archive)?;
    println!("{}", archive.display());
    Ok(())
}
