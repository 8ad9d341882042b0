"""Uses the `product` server through MCP's Python SDK. The argument is the server's entry, as JSON."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def main():
    async with Client(StdioServerParameters(**json.loads(sys.argv[1]))) as client:

        async def output(name, **arguments):
            return (await client.call_tool(name, arguments)).structured_content

        customer = (await output("search_customers", query="Ann Lee"))["customers"][0]
        order = (await output("get_customer_orders", customer=customer["customer_id"]))["orders"][0]
        refund = {"order_id": order["order_id"], "amount": "5.00", "currency": order["currency"]}
        report = await output("get_revenue_report", start_date="2020-01-01", end_date="2099-01-01")
        plans = await client.read_resource("product://plans")
        review = await client.get_prompt("weekly_review", {"last_day": "2027-01-10"})
        seen = {
            "tools": [tool.name for tool in (await client.list_tools()).tools],
            "refunds": [(await output("create_refund", **refund))["status"] for _ in range(2)],
            "too_much_is_error": (await client.call_tool("create_refund", refund | {"amount": "400"})).is_error,
            "report_is_complete": report["complete"],
            "plans": [plan["name"] for plan in json.loads(plans.contents[0].text)["plans"]],
            "review": review.messages[0].content.text,
        }
        print(json.dumps(seen))


asyncio.run(main())
