// Follows report/scroller.js, which has mountScroller.
function print(html) {
  document.querySelector("#to-print")?.remove()
  const frame = Object.assign(document.createElement("iframe"), {id: "to-print", srcdoc: html, inert: true})
  frame.onload = () => frame.contentDocument.fonts.ready.then(() => frame.contentWindow.print())
  document.body.append(frame)
}

function download(name, bytes) {
  const href = URL.createObjectURL(new Blob([bytes]))
  Object.assign(document.createElement("a"), {href, download: name}).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}

export function render({model}) {
  const box = document.createElement("div")
  let [views, drawing, hadPerson] = [null, Promise.resolve(), false]
  const draw = async () => {
    for (const {model: figure} of views?.roots ?? []) {
      Bokeh.documents.splice(Bokeh.documents.indexOf(figure.document), 1)
    }
    views?.clear()
    views = null
    const {html = "", scroller = ""} = model.content
    box.innerHTML = html
    const person = box.querySelector(".person")
    if (!hadPerson) person?.scrollIntoView()
    hadPerson = Boolean(person)
    if (scroller) views = await mountScroller(box, JSON.parse(scroller))
  }
  // One at a time, as mounting the slices takes a moment.
  const redraw = () => (drawing = drawing.then(draw).catch(console.error))
  model.on("content", redraw)
  model.on("after_render", redraw)
  model.on("msg:custom", ({name, content, to_print}) => {
    const bytes = Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0))
    if (to_print) print(new TextDecoder().decode(bytes))
    else download(name, bytes)
  })
  return box
}
