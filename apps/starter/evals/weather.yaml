- name: looks the weather up
  input: Will it rain in Lisbon tomorrow?
  calls:
    - tool: mcp__weather__get_weather
      input: { place: "Lisbon*" }
  max_cost_usd: 0.10

- name: calls no tool for a greeting
  input: Hello!
  forbidden_calls: mcp__weather__*
