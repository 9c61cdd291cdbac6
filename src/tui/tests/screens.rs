//! A picture of each screen, large, at 80x24, and at the smallest size that must look good.

use super::screens;

#[test]
fn each_screen_looks_as_it_should_at_three_sizes() {
    for (name, mut harness) in screens() {
        let pictures = [(120, 40), (80, 24), (60, 15)].map(|size| harness.screen(size)).join("\n");
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, pictures);
        });
    }
}
