// Takes a thread through `@ag-ui/client`, which checks every event, and prints what it has after each step.
// A step is a user's message, or the payload with which to resolve every open interrupt.

const { HttpAgent } = require("@ag-ui/client");

async function main() {
  const agent = new HttpAgent({
    url: `${process.env.CARAVAN_URL}/v1/agents/claude/ag-ui`,
    headers: { Authorization: `Bearer ${process.env.CARAVAN_KEY}` },
    initialState: { theme: "dark" },
  });
  const seen = [];
  for (const step of JSON.parse(process.argv[2])) {
    const events = [];
    const parameters = { context: [{ description: "The page", value: "Flights" }] };
    if (typeof step === "string") agent.addMessage({ id: `m${seen.length}`, role: "user", content: step });
    else parameters.resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: step }));
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
    seen.push(structuredClone({ events, messages: agent.messages, state: agent.state, interrupts: agent.pendingInterrupts }));
  }
  console.log(JSON.stringify(seen));
}

// The client warns of whatever it has to repair or to leave out.
console.warn = (...words) => {
  throw new Error(words.join(" "));
};
main();
