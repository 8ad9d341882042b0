// Uses the `product` server through MCP's TypeScript SDK. The argument is the server's entry, as JSON.

const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main() {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport(JSON.parse(process.argv[2])));
  const call = (name, input) => client.callTool({ name, arguments: input });
  const output = async (name, input) => (await call(name, input)).structuredContent;

  const { customers } = await output("search_customers", { query: "Ann Lee" });
  const { orders } = await output("get_customer_orders", { customer: customers[0].customer_id });
  const refund = { order_id: orders[0].order_id, amount: "5.00", currency: orders[0].currency };
  const plans = await client.readResource({ uri: "product://plans" });
  const review = await client.getPrompt({ name: "weekly_review", arguments: { last_day: "2027-01-10" } });
  const seen = {
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    refunds: [(await output("create_refund", refund)).status, (await output("create_refund", refund)).status],
    too_much_is_error: (await call("create_refund", { ...refund, amount: "400" })).isError,
    report_is_complete: (await output("get_revenue_report", { start_date: "2020-01-01", end_date: "2099-01-01" }))
      .complete,
    plans: JSON.parse(plans.contents[0].text).plans.map((plan) => plan.name),
    review: review.messages[0].content.text,
  };
  console.log(JSON.stringify(seen));
  await client.close();
}

main();
