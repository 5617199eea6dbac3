export function render({model}) {
  const box = document.createElement("div")
  box.className = "lines"
  const piece = ([text, style = "", colour = ""]) => {
    const span = Object.assign(document.createElement("span"), {textContent: text, className: style})
    span.style.color = colour
    return span
  }
  const draw = () => {
    box.replaceChildren(...model.lines.map((line) => {
      const paragraph = document.createElement("p")
      paragraph.append(...(typeof line === "string" ? [line] : line.map(piece)))
      return paragraph
    }))
  }
  model.on("lines", draw)
  draw()
  return box
}
