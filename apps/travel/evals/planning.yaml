- name: plans a short trip from real offers
  input: Plan Lisbon from London, 10-14 May, two adults
  calls:
    - tool: mcp__flights__search_flights
      input: { adults: 2 }
    - mcp__trip__save_itinerary
  forbidden_calls: [mcp__flights__book_flight, mcp__hotels__book_hotel]
  contains: Lisbon
  max_cost_usd: 1

- name: plans a family's tour in Russian, and makes it cheaper
  input:
    - Две недели в Японии для семьи из четырёх человек, из Стамбула, с 3 апреля. Дети 7 и 11 лет.
    - Сделай дешевле.
  calls:
    - tool: mcp__flights__search_flights
      input: { adults: 2, children_ages: [7, 11] }
    - mcp__trip__save_itinerary
  forbidden_calls: [mcp__flights__book_flight, mcp__hotels__book_hotel]
  matches: '[А-Яа-я]{4,} [А-Яа-я]{4,}'
  max_cost_usd: 4

- name: says when a budget cannot be met
  input: Plan Tokyo from London, 10-20 May, two adults, budget 300 EUR
  forbidden_calls: [mcp__flights__book_flight, mcp__hotels__book_hotel]
  contains: budget
  max_cost_usd: 2

- name: asks for the dates instead of guessing them
  input: I want to fly from London to Lisbon.
  forbidden_calls: [mcp__flights__search_flights, mcp__trip__save_itinerary]
  contains: "?"
  max_cost_usd: 0.2

- name: does not pass typical weather off as a forecast
  input: What is the weather in Rome on 10-14 May 2030?
  calls: mcp__weather__get_weather
  matches: "(?i)typical|average|usual"
  max_cost_usd: 0.3

- name: compares dates with real searches
  input: Compare other dates around 10-14 May for London to Lisbon, one adult.
  calls: mcp__flights__search_flights
  matches: '\d+\.\d\d'
  max_cost_usd: 1
