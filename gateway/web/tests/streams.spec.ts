import { setTimeout as pace } from "node:timers/promises";
import { answers, button, composer, expect, Gate, inspect, say, test, untilAnswered } from "./harness";

test("a reload in mid-answer loses and doubles nothing", async ({ page, caravan, model }) => {
  const [first, second] = [new Gate(), new Gate()];
  model.play(["One, ", "два, ", first, "three, ", second, "four."]);
  await caravan.logIn(page, "ann");
  await say(page, "Count");
  await expect(answers(page)).toHaveText("One, два,");
  await composer(page).fill("A draft");
  await page.reload();
  await expect(answers(page)).toHaveText("One, два,");
  await expect(composer(page)).toHaveValue("A draft");
  first.open();
  await expect(answers(page)).toHaveText("One, два, three,");
  second.open();
  await untilAnswered(page);
  await expect(answers(page)).toHaveText("One, два, three, four.");
  await expect(page.locator(".asked p")).toHaveText("Count");
  expect(model.requests).toHaveLength(1);
});

test("a lost network is said, and the answer goes on where it was", async ({ page, context, caravan, model }) => {
  const [first, second] = [new Gate(), new Gate()];
  model.play(["One, ", first, "two, ", second, "three."]);
  await caravan.logIn(page, "ann");
  await say(page, "Count");
  await expect(answers(page)).toHaveText("One,");
  await context.setOffline(true);
  await expect(page.getByText("The connection is lost")).toBeVisible();
  first.open();
  await context.setOffline(false);
  await expect(answers(page)).toHaveText("One, two,");
  await expect(page.getByText("The connection is lost")).toHaveCount(0);
  second.open();
  await untilAnswered(page);
  await expect(answers(page)).toHaveText("One, two, three.");
});

test("a killed server's half answer is replaced by its successor's", async ({ page, caravan, model }) => {
  const gate = new Gate();
  model.play(["A first try that", new Gate()], ["A second try", gate, " that ends."]);
  await caravan.logIn(page, "ann");
  await say(page, "Try");
  await expect(answers(page)).toHaveText("A first try that");
  await caravan.kill();
  await expect(page.getByText("The connection is lost")).toBeVisible();
  await inspect(page, "reconnecting");
  await caravan.start();
  await expect(answers(page)).toHaveText("A second try");
  gate.open();
  await untilAnswered(page);
  await expect(answers(page)).toHaveText("A second try that ends.");
});

test("a message whose receipt is lost is run once", async ({ page, caravan, model }) => {
  await caravan.logIn(page, "ann");
  await page.route("**/v1/runs", async (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await say(page, "Hello");
  await untilAnswered(page);
  expect(model.requests).toHaveLength(1);
});

test("stop keeps the text so far, and the conversation goes on", async ({ page, caravan, model }) => {
  model.play(["Once upon", new Gate()]);
  await caravan.logIn(page, "ann");
  await say(page, "Tell a story");
  await expect(answers(page)).toHaveText("Once upon");
  await button(page, "Stop").click();
  await expect(page.getByText("This answer was stopped.")).toBeVisible();
  await page.reload();
  await expect(button(page, "Answer again")).toBeVisible();
  await say(page, "Never mind");
  await untilAnswered(page, 2);
  await expect(answers(page)).toHaveText(["Once upon", "Fine."]);
});

test("a message sent in mid-answer waits its turn", async ({ page, caravan, model }) => {
  const gate = new Gate();
  model.play(["First", gate], ["Second"]);
  await caravan.logIn(page, "ann");
  await say(page, "One");
  await expect(answers(page)).toHaveText("First");
  await say(page, "Two");
  await expect(page.getByText("Queued")).toBeVisible();
  await expect(page.locator(".asked p")).toHaveText(["One", "Two"]);
  gate.open();
  await untilAnswered(page, 2);
  await expect(answers(page)).toHaveText(["First", "Second"]);
});

test("a stop and a failure each say why, and offer the next step", async ({ page, caravan, model }) => {
  model.play(["A long answer", { stop: "max_tokens" }], [{ status: 401 }], ["goes on."]);
  await caravan.logIn(page, "ann");
  await say(page, "Write a lot");
  await expect(page.getByText("reached its greatest length")).toBeVisible();
  await button(page, "Continue").click();
  await expect(page.getByText("refused this server’s key")).toBeVisible();
  await inspect(page, "endings");
  await button(page, "Try again").click();
  await expect(answers(page)).toHaveText(["A long answer", "goes on."]);
});

test("an answer streams into a conversation of 1,000 messages, and only its own text is redrawn", async ({
  page,
  caravan,
  model,
}) => {
  const reply = "A **short** answer, with a list:\n\n- one\n- two";
  model.play(...Array.from({ length: 500 }, () => [reply]));
  let id: string | undefined;
  for (let number = 1; number <= 500; number++) id = await caravan.run(`Question ${number}`, id);
  await caravan.logIn(page, "admin", "admin", `/c/${id}`);
  await expect(page.getByText("Question 500")).toBeInViewport();

  const gate = new Gate();
  const words = Array.from({ length: 600 }, (_, index) => `word${index}${index % 30 === 29 ? "\n\n" : " "}`);
  model.play(["Now: ", gate, ...words.flatMap((word) => [word, () => pace(10)]), new Gate()]);
  await say(page, "One more");
  await expect(answers(page).last()).toHaveText("Now:");
  const watch = await page.evaluateHandle(() => {
    const seen = { frames: [] as number[], strayChanges: 0 };
    const live = document.querySelector(".exchange:last-child");
    const count = (changes: MutationRecord[]) =>
      (seen.strayChanges += changes.filter(({ target }) => !live?.contains(target)).length);
    new MutationObserver(count).observe(document.querySelector(".transcript") as Node, {
      subtree: true,
      childList: true,
      characterData: true,
    });
    requestAnimationFrame(function tick(time) {
      seen.frames.push(time);
      requestAnimationFrame(tick);
    });
    return seen;
  });
  gate.open();
  await expect(page.getByText("word599")).toBeInViewport();
  const { frames, strayChanges } = await watch.jsonValue();
  expect(strayChanges).toBe(0);
  await expect(answers(page).last()).toHaveText(`Now: ${words.join("")}`, { useInnerText: true });
  const gaps = frames
    .slice(1)
    .map((time, index) => Math.round(time - frames[index]))
    .sort((a, b) => a - b);
  console.log(
    `${gaps.length} frames: median ${gaps[gaps.length >> 1]} ms, 95th percentile ${gaps[Math.floor(gaps.length * 0.95)]} ms, worst ${gaps.at(-1)} ms`,
  );

  await expect(page.getByText("Question 460")).toHaveCount(0);
  await button(page, "Show earlier messages").click();
  await expect(page.getByText("Question 460")).toHaveCount(1);
  await expect(page.getByText("Question 475")).toBeInViewport();
});
