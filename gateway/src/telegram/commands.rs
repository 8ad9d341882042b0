//! What a person writes: one of the bot's commands, or else a message for the agent.

use super::job::Job;
use super::people::Person;
use super::update::Step;
use crate::relay::for_new_run;
use caravan_chassis::grpc::status::invalid;
use caravan_proto::conversations::Chat;
use caravan_proto::orchestrator::{Agent, CancelRunRequest, CreateRunRequest, ListAgentsRequest, ListRunsRequest};
use tonic::{Code, Status};

/// More than a conversation can have unfinished.
const RUNS_TO_STOP: u32 = 200;

impl Job {
    pub async fn hear(&mut self, text: &str, quoted: Option<String>) -> Result<(), Status> {
        let (command, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        // The token may come alone, after `/start` from a deep link, or as the end of a login link's whole address.
        let token = text.rsplit([' ', '#']).next().filter(|word| is_link_token(word));
        let person = match token {
            Some(token) => self.door.enter(&self.task, Some(token.to_owned())).await?,
            None => self.door.person(&self.task).await?,
        };
        let mut chat = self.chat(&person).await?;
        let remark = match (command, argument.trim()) {
            _ if token.is_some() => {
                let linked = self.task.say("You are now signed in as", "Вы вошли как");
                format!("{linked} {}.\n\n{}", person.user, self.help(&person, &chat).await?)
            }
            ("/start" | "/help", _) => self.help(&person, &chat).await?,
            ("/new", "") => {
                chat.conversation_id = None;
                self.task.say("This is a new conversation.", "Начат новый разговор.").to_owned()
            }
            ("/stop", "") => self.stop(&person, &chat).await?.to_owned(),
            ("/agent", "") => {
                let lines =
                    agents(&person).await?.into_iter().map(|it| format!("/agent {}\n{}", it.name, it.description));
                Vec::from_iter(lines).join("\n\n")
            }
            ("/agent", name) => {
                let agent = agents(&person).await?.into_iter().find(|agent| agent.name.eq_ignore_ascii_case(name));
                let agent = agent.ok_or_else(|| invalid(name, "is not one of the agents that /agent lists"))?;
                (chat.agent, chat.conversation_id) = (Some(agent.name), None);
                self.help(&person, &chat).await?
            }
            _ => return self.start_run(&person, chat, with_quote(text, quoted)).await,
        };
        self.finish_with(chat).await?;
        self.remark(&remark).await;
        Ok(())
    }

    fn agent(&self, chat: &Chat) -> Option<String> {
        chat.agent.clone().or_else(|| self.door.settings.agent.clone())
    }

    async fn help(&self, person: &Person, chat: &Chat) -> Result<String, Status> {
        let named = self.agent(chat);
        let is_chosen = |agent: &Agent| named.as_ref().map_or(agent.is_default, |name| *name == agent.name);
        let about = agents(person).await?.into_iter().find(is_chosen).map(|agent| agent.description);
        let commands = self.task.say(
            "/new starts a new conversation\n/stop stops the answer\n/agent lists the agents",
            "/new — новый разговор\n/stop — остановить ответ\n/agent — список агентов",
        );
        Ok(format!("{}\n\n{commands}", about.unwrap_or_default()))
    }

    async fn stop(&self, Person { mesh, .. }: &Person, chat: &Chat) -> Result<&'static str, Status> {
        let mut unfinished = Vec::new();
        if let Some(id) = chat.conversation_id.clone() {
            let list = ListRunsRequest { conversation_id: Some(id), page_size: RUNS_TO_STOP, ..Default::default() };
            unfinished = mesh.peers.runs().list_runs(mesh.request(list)).await?.into_inner().items;
            unfinished.retain(|run| !run.status().has_ended());
        }
        // Newest first, so that no queued run starts in the place of the active one.
        for run in &unfinished {
            mesh.peers.runs().cancel_run(mesh.request(CancelRunRequest { run_id: run.id.clone() })).await?;
        }
        Ok(match unfinished.is_empty() {
            true => self.task.say("There is nothing to stop.", "Останавливать нечего."),
            false => self.task.say("Stopped.", "Остановлено."),
        })
    }

    async fn start_run(&mut self, Person { mesh, .. }: &Person, mut chat: Chat, input: String) -> Result<(), Status> {
        let run = loop {
            let request = CreateRunRequest {
                agent: self.agent(&chat),
                input: Some(input.clone()),
                conversation_id: chat.conversation_id.clone(),
                locale: self.task.language.clone(),
                metadata: [("door".to_owned(), "telegram".to_owned())].into(),
                idempotency_key: Some(format!("{} {}", self.door.name, self.work.id)),
                ..CreateRunRequest::default()
            };
            match mesh.peers.runs().create_run(for_new_run(mesh, request)).await {
                // The conversation was erased. Saved first, so that a repeat sends the same request under the same key.
                Err(gone) if gone.code() == Code::NotFound && chat.conversation_id.take().is_some() => {
                    self.save(Some(chat.clone())).await?;
                }
                created => break created?.into_inner().run.unwrap_or_default(),
            }
        };
        self.task.step = Step::Answer { run_id: run.id, sent: 0 };
        self.save(Some(Chat { conversation_id: Some(run.conversation_id), ..chat })).await
    }
}

async fn agents(Person { mesh, .. }: &Person) -> Result<Vec<Agent>, Status> {
    Ok(mesh.peers.runs().list_agents(mesh.request(ListAgentsRequest {})).await?.into_inner().items)
}

fn is_link_token(word: &str) -> bool {
    word.strip_prefix("link_").is_some_and(|rest| rest.len() == 48 && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The agent has seen neither notices nor other people's messages. The quote goes last, so that a command stays one.
fn with_quote(text: &str, quoted: Option<String>) -> String {
    match quoted {
        Some(quoted) => format!("{text}\n\nIn reply to:\n> {}", quoted.replace('\n', "\n> ")),
        None => text.to_owned(),
    }
}
