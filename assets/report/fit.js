// A long summary shrinks a little in print, to stay on one page of A4 (the narrower) or Letter (the shorter).
addEventListener("beforeprint", () => {
  const summary = document.querySelector(".summary")
  const pageHeight = (248 * 96) / 25.4
  const fits = (scale) => {
    summary.style.cssText = `width: 184mm; padding: 0; border: 0; font-size: ${8.7 * scale}pt`
    return summary.lastElementChild.previousElementSibling.getBoundingClientRect().bottom - summary.getBoundingClientRect().top <= pageHeight
  }
  let scale = 1
  while (scale > 0.7 && !fits(scale)) scale -= 0.02
  summary.style.cssText = `--fit: ${scale}`
})
