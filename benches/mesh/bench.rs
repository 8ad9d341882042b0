//! One `caravan up` with a database of its own, the standard run, and the timing of a case.

use crate::harness::*;
use crate::usage::Tree;
use caravan_chassis::db::{Db, Location, Schema};
use std::time::Instant;

const LEAST_TIME: Duration = Duration::from_secs(3);
const LEAST_REPEATS: usize = 9;

#[derive(Clone, Copy)]
pub enum Storage {
    Postgres,
    Sqlite,
}

/// A run of two turns: a call of a tool, and then an answer in deltas of one word.
#[derive(Clone)]
pub struct Script {
    pub tool: &'static str,
    pub input: Value,
    pub words: usize,
    pub pace: Duration,
}

impl Script {
    /// The result is 2 KB, and the answer 200 words.
    pub fn standard() -> Self {
        Self {
            tool: "mcp__shop__look",
            input: json!({"say": "a result ", "times": 228}),
            words: 200,
            pace: Duration::ZERO,
        }
    }

    pub fn reply_to(&self, request: &caravan_sim::Request) -> Reply {
        // Given counts spare the simulator its prompt cache, which would be the slowest thing here.
        let usage = Bill { input: request.raw.len() as u64 / 4, output: self.words as u64, ..Bill::default() };
        let answer = || Reply::new().deltas((0..self.words).map(|n| format!("w{n} "))).pace(self.pace);
        if request.results().is_empty() { call(self.tool, self.input.clone()) } else { answer() }.usage(usage)
    }
}

pub struct Bench {
    pub caravan: Node,
    pub world: World,
    postgres: Option<Postgres>,
}

impl Bench {
    pub async fn start(storage: Storage, prepare: impl FnOnce(&World)) -> Self {
        let (mut world, mut postgres) = (World::sqlite().await, None);
        if let Storage::Postgres = storage {
            world.set("DATABASE_URL", postgres.insert(Postgres::create().await).url());
        }
        world.set("CARAVAN_DATA_DIR", world.folder().to_str().unwrap().to_owned());
        world.model.keep_last(1);
        prepare(&world);
        let bench = Self { caravan: world.up().await, world, postgres };
        bench.play(Script::standard());
        bench
    }

    pub fn play(&self, script: Script) {
        self.world.model.set_script(move |request| script.reply_to(request));
    }

    pub fn tables(&self, schema: &'static Schema) -> Db {
        let sqlite = || Location::Sqlite(self.world.folder().to_owned());
        Db::open(&self.postgres.as_ref().map_or_else(sqlite, |server| Location::Postgres(server.url())), schema)
            .unwrap()
    }

    pub fn own(&self) -> Tree {
        Tree(self.caravan.process.id())
    }

    pub fn database(&self) -> Option<Tree> {
        self.postgres.as_ref().map(|server| Tree(server.id()))
    }

    pub fn print_head() {
        println!("| Case | Time, median | CPU ms: own + database | Peak memory |\n|---|---|---|---|");
    }

    /// Repeats `work`, one at a time and after one to warm up, and prints what one costs.
    pub async fn time(&self, case: &str, mut work: impl AsyncFnMut()) {
        work().await;
        self.own().forget_peak();
        let cpu = || [Some(self.own()), self.database()].map(|tree| tree.map_or(0.0, Tree::cpu_ms));
        let (began, before, mut times) = (Instant::now(), cpu(), Vec::new());
        while times.len() < LEAST_REPEATS || began.elapsed() < LEAST_TIME {
            let began = Instant::now();
            work().await;
            times.push(began.elapsed());
        }
        let [own, database] = [0, 1].map(|which| (cpu()[which] - before[which]) / times.len() as f64);
        let (median, peak) = (median_ms(times), self.own().memory_mb("VmHWM"));
        println!("| {case} | {median:.1} ms | {own:.1} + {database:.1} | {peak} MB |");
    }
}

pub fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
