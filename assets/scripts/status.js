export function render({model}) {
  const box = document.createElement("div")
  box.innerHTML = `<b></b><span role="status"></span><progress max="1"></progress><button>Stop</button>`
  const [heading, detail, progress, stop] = box.children
  stop.onclick = () => (model.stops += 1)
  const draw = () => {
    const {tone = "", title = "", text = "", done = null} = model.content
    box.className = `verdict ${tone}`
    heading.textContent = title
    detail.textContent = detail.title = text
    progress.hidden = stop.hidden = done === null
    progress.value = done ?? 0
  }
  const flag = () => Object.assign(document.body.dataset, model.flags)
  model.on("content", draw)
  model.on("flags", flag)
  draw()
  flag()
  return box
}
