export function render({model}) {
  const nav = document.createElement("nav")
  for (const [page, title] of Object.entries(model.pages)) {
    const button = Object.assign(document.createElement("button"), {textContent: title, value: page})
    button.onclick = () => (model.value = page)
    nav.append(button)
  }
  const draw = () => {
    for (const button of nav.children) button.ariaCurrent = button.value === model.value ? "page" : null
    for (const page of document.querySelectorAll(".page")) page.hidden = page.id !== model.value
  }
  model.on("value", draw)
  draw()

  // A reload then goes on from this tab's work.
  const address = new URL(location)
  address.searchParams.set("tab", model.tab)
  history.replaceState(null, "", address)
  addEventListener("pagehide", () => (model.left = true))
  addEventListener("pageshow", (event) => event.persisted && location.reload())
  return nav
}
