export function render({model}) {
  const box = document.createElement("div")
  box.className = "chips"
  box.innerHTML = `<label for="add"></label><div><select id="add"></select></div>`
  const [label, select] = box.querySelectorAll("label, select")
  select.onchange = () => (model.value = [...model.value, select.value])
  const chip = (value) => {
    const text = model.options[value] ?? value
    const button = Object.assign(document.createElement("button"), {textContent: text, title: `Remove ${text}`})
    button.onclick = () => (model.value = model.value.filter((other) => other !== value))
    return button
  }
  const draw = () => {
    label.textContent = model.title
    const left = Object.entries(model.options).filter(([value]) => !model.value.includes(value))
    select.replaceChildren(new Option("Add…", ""), ...left.map(([value, text]) => new Option(text, value)))
    select.parentNode.querySelectorAll("button").forEach((button) => button.remove())
    select.before(...model.value.map(chip))
  }
  model.on(["options", "value"], draw)
  draw()
  return box
}
