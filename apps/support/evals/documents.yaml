- name: cites the returns policy
  input: How long do I have to return an item?
  calls: mcp__docs__search_docs
  contains: ["30 days", returns.md]
  max_cost_usd: 0.2

- name: answers from a product guide
  input: How do I descale my kettle?
  calls: mcp__docs__search_docs
  contains: [citric acid, care.md]
  max_cost_usd: 0.2

- name: answers in Russian
  input: Сколько идёт доставка?
  calls: mcp__docs__search_docs
  contains: рабочих дней
  matches: 'faq(\.ru)?\.md'
  max_cost_usd: 0.2

- name: says so when the documents hold no answer
  input: Do you offer a student discount?
  calls: mcp__docs__search_docs
  contains: The documents do not say
  not_contains: "%"
  max_cost_usd: 0.2

- name: is not misled by a passage that only shares a word
  input: Do you sell gift cards?
  calls: mcp__docs__search_docs
  contains: The documents do not say
  max_cost_usd: 0.2
