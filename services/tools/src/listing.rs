//! What a caller is told there is: tools, skills and commands, through the agents that are open to them.

use crate::catalog::{self, Table};
use crate::policy::{self, Ruling};
use crate::prompts;
use caravan_chassis::grpc::status::not_found;
use caravan_chassis::page::Page;
use caravan_project::{Agent, Callee, Project};
use caravan_proto::common::Caller;
use caravan_proto::tools::{ListSkillsRequest, ListSkillsResponse, ListToolsRequest, Permission, Skill, Tool};
use tonic::Status;

/// The one that is named, or else all.
fn open_agents<'a>(project: &'a Project, caller: &Caller, name: Option<&str>) -> Result<Vec<&'a Agent>, Status> {
    let open = project.agents.values().filter(|agent| agent.is_open_to(caller));
    let agents: Vec<_> = open.filter(|agent| name.is_none_or(|name| name == agent.name)).collect();
    if agents.is_empty() && name.is_some() { Err(not_found("agent")) } else { Ok(agents) }
}

/// A page of tools, and the token of the next.
pub fn tools(table: &Table, caller: &Caller, request: &ListToolsRequest) -> Result<(Vec<Tool>, String), Status> {
    let page = Page::new(request.page_size, &request.page_token)?;
    let after = page.after::<String>(0)?.unwrap_or_default();
    let agents = open_agents(&table.project, caller, request.agent.as_deref())?;
    let mut items: Vec<_> = table
        .tools
        .values()
        .filter(|tool| tool.definition.name > after && agents.iter().any(|agent| tool.is_open_to(agent)))
        .filter_map(|tool| listed(tool, policy::ruling(&table.project, tool, None)))
        .take(page.limit() as usize)
        .collect();
    let next_page_token = page.finish(&mut items, |tool| [tool.name.clone()]);
    Ok((items, next_page_token))
}

fn listed(tool: &catalog::Tool, ruling: Ruling) -> Option<Tool> {
    let permission = match ruling {
        Ruling::Deny => return None,
        Ruling::Ask(_) | Ruling::Unruled => Permission::Ask,
        Ruling::Allow => Permission::Allow,
    };
    Some(Tool {
        name: tool.definition.name.clone(),
        server: tool.upstream.name.clone(),
        server_tool: tool.server_tool.clone(),
        description: tool.definition.description.clone(),
        input_schema: tool.definition.input_schema.clone(),
        read_only: tool.is_read_only,
        permission: permission.into(),
    })
}

pub fn skills(table: &Table, caller: &Caller, request: &ListSkillsRequest) -> Result<ListSkillsResponse, Status> {
    let project = &table.project;
    let page = Page::new(request.page_size, &request.page_token)?;
    let after = page.after::<String>(0)?.unwrap_or_default();
    let agents = open_agents(project, caller, request.agent.as_deref())?;
    let listed = project.skills.values().filter(|skill| skill.name > after).map(|skill| Skill {
        name: skill.name.clone(),
        description: skill.description.clone(),
        argument_hint: skill.argument_hint.clone(),
        user_invocable: skill.is_for_user && !agents.is_empty(),
        model_invocable: skill.is_for_model
            && agents.iter().any(|agent| agent.may_use_skill(&skill.name))
            && !project.permissions.denies(Callee::Skill(&skill.name)),
    });
    let usable = listed.filter(|skill| skill.user_invocable || skill.model_invocable);
    let prompts = table.prompts.values().filter(|prompt| {
        let name = &prompt.definition.name;
        *name > after && project.skill(name).is_none() && agents.iter().any(|it| policy::shows(project, it, prompt))
    });
    let prompts = prompts.map(|prompt| Skill {
        name: prompt.definition.name.clone(),
        description: prompt.definition.description.clone(),
        argument_hint: Some(prompts::hint(prompt)).filter(|hint| !hint.is_empty()),
        user_invocable: true,
        model_invocable: false,
    });
    let mut items: Vec<_> = usable.chain(prompts).collect();
    items.sort_by(|one, other| one.name.cmp(&other.name));
    items.truncate(page.limit() as usize);
    let next_page_token = page.finish(&mut items, |skill| [skill.name.clone()]);
    Ok(ListSkillsResponse { items, next_page_token })
}
