use crate::peer;

const LONGEST_BAR: f64 = 440.0;
const GROUP: usize = 76;

/// Each pair of bars has a scale of its own, since the figures span three orders of magnitude.
pub fn svg(bars: &[(String, f64, Option<f64>)]) -> String {
    let mut shapes = r#"<text x="16" y="26" font-weight="bold" font-size="15">p99 lateness; shorter is better</text>"#.to_owned();
    for (index, (label, ours, theirs)) in bars.iter().enumerate() {
        let (top, longest) = (56 + index * GROUP, ours.max(theirs.unwrap_or(0.0)));
        shapes += &format!("\n<text x=\"16\" y=\"{top}\" font-weight=\"bold\">{label}</text>");
        for (y, name, colour, value) in [
            (top + 8, "xxl-operator", "#2563eb", Some(*ours)),
            (top + 30, peer::NAME, "#9ca3af", *theirs),
        ] {
            let Some(value) = value else { continue };
            let (width, baseline) = (LONGEST_BAR * value / longest, y + 14);
            shapes += &format!(
                "\n<text x=\"16\" y=\"{baseline}\">{name}</text><rect x=\"110\" y=\"{y}\" width=\"{width:.0}\" height=\"18\" fill=\"{colour}\"/>\
                 <text x=\"{:.0}\" y=\"{baseline}\">{value:.1} ms</text>",
                116.0 + width
            );
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"640\" height=\"{}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{shapes}\n</svg>\n",
        46 + bars.len() * GROUP
    )
}
