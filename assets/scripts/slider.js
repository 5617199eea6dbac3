export function render({model, view}) {
  const box = document.createElement("div")
  box.className = "knob"
  box.innerHTML = `<label for="range"><span></span><i></i><output></output></label>
    <input id="range" type="range" aria-describedby="hint"><p id="hint"></p>`
  const [title, symbol, output, input, hint] = box.querySelectorAll("span, i, output, input, p")
  const position = (value) => (model.log ? Math.log10(value) : value)
  const current = () => (model.log ? +(10 ** input.value).toPrecision(2) : +input.value)
  const share = (at) => `${(100 * (at - input.min)) / (input.max - input.min)}%`
  const show = (value) => {
    output.textContent = String(+value.toPrecision(3)).replace("-", "−")
    input.setAttribute("aria-valuetext", output.textContent)
    input.style.setProperty("--filled", share(input.value))
  }
  let dragging = false
  const draw = () => {
    title.textContent = model.title
    symbol.textContent = model.symbol
    hint.textContent = model.hint
    box.title = model.help
    const [min, max] = [position(model.start), position(model.end)]
    Object.assign(input, {min, max, step: model.log ? (max - min) / 40 : model.step, disabled: model.disabled})
    input.style.setProperty("--mark", model.mark === null ? "101%" : share(position(model.mark)))
    if (dragging) return
    input.value = position(model.value)
    show(model.value)
  }
  input.oninput = () => {
    dragging = true
    show(current())
    if (model.follows) view.model.document.get_model_by_name("link")[model.follows] = current()
  }
  input.onchange = () => {
    dragging = false
    model.value = current()
  }
  model.on(["value", "hint", "mark", "start", "end", "disabled"], draw)
  draw()
  return box
}
