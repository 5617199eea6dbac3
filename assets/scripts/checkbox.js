export function render({model}) {
  const label = Object.assign(document.createElement("label"), {className: "tick"})
  const input = Object.assign(document.createElement("input"), {type: "checkbox"})
  label.append(input, model.title)
  input.onchange = () => (model.value = input.checked)
  const draw = () => Object.assign(input, {checked: model.value, disabled: model.disabled})
  model.on(["value", "disabled"], draw)
  draw()
  return label
}
