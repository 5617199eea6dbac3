export function render() {
  const button = Object.assign(document.createElement("button"), {className: "bk-btn wide", textContent: "Full screen"})
  button.onclick = async () => {
    const stage = document.querySelector("#present .stage")
    await stage.requestFullscreen()
    stage.focus()
  }
  return button
}
