//! A picture of each screen, large and at the smallest size that must look good.

use super::screens;

#[test]
fn each_screen_looks_as_it_should_at_two_sizes() {
    for (name, mut desk) in screens() {
        let pictures = [(140, 32), (60, 15)].map(|size| desk.screen(size)).join("\n");
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, pictures);
        });
    }
}
