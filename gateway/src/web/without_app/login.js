// Spends a login link. It takes a press of the button, since previewers and mail scanners may run scripts.
const [section, status, button] = ["section", "[role=status]", "button"].map((it) => document.querySelector(it));
section.hidden = location.pathname !== "/auth/link";

button.onclick = async () => {
  const body = JSON.stringify({ token: location.hash.slice(1) });
  try {
    const response = await fetch("/auth/link", { method: "POST", headers: { "caravan-csrf": "1" }, body });
    if (!response.ok) throw new Error((await response.json()).detail);
    status.textContent = "This browser is logged in.";
    button.remove();
  } catch (error) {
    status.textContent = `Not logged in: ${error.message}`;
  }
};
