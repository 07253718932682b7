//! Names in the policy that change, or match nothing.

use super::*;
use crate::listings::listed;

fn policy(denied_tag: &str) -> String {
    format!(
        "[[org.grant]]\npermissions = ['p']\ndepartments = [1]\n\
         [[org.deny]]\npermissions = ['p']\ntags = [{denied_tag}]"
    )
}

/// `temp` is in tag 6, 外包.
fn with_contractor(policy: &str) -> Site {
    let site = company(policy);
    site.sandbox.seed(|| {
        site.sandbox.create_directory_tag(6, "外包");
        site.sandbox.add_to_directory_tag(6, &["temp"], &[])
    });
    site.started()
}

fn holders(site: &Site) -> Vec<&'static str> {
    ["bo", "mei", "temp"].into_iter().filter(|userid| held(site, userid) == ["p"]).collect()
}

fn name_tag(site: &mut Site, id: u32, name: &str) {
    site.sandbox.seed(|| site.sandbox.create_directory_tag(id, name));
    site.sync();
}

fn unknown(site: &Site) -> Vec<String> {
    listed(site, "policy_name_unknown")
}

#[test]
fn a_deny_follows_its_tag_through_a_rename_a_restart_and_a_restore() {
    let mut site = with_contractor(&policy("'外包'"));
    assert_eq!((holders(&site), site.problems()), (vec!["bo", "mei"], vec![]));
    site.back_up();
    name_tag(&mut site, 6, "合作伙伴");
    let steps: [fn(&mut Site); 3] = [
        |_| {},
        Site::restart,
        |site| {
            site.lose_the_disk();
            site.restore_and_start();
        },
    ];
    for step in steps {
        step(&mut site);
        site.settle();
        assert_eq!((holders(&site), unknown(&site)), (vec!["bo", "mei"], vec!["外包".into()]));
    }
    assert_eq!(site.get("/v1/staff/temp/permissions/p")["because"][0]["paths"][0][0]["tag"], 6);

    happens(&mut site, |sandbox| sandbox.add_to_directory_tag(5, &["mei"], &[]));
    name_tag(&mut site, 5, "外包");
    assert_eq!(holders(&site), ["bo"], "another tag that takes the name frees nobody");
    site.reload(&policy("'合作伙伴'")).unwrap();
    site.settle();
    assert_eq!((holders(&site), unknown(&site)), (vec!["bo", "mei"], vec![]));
}

#[test]
fn a_deny_that_came_by_a_reload_follows_its_tag_too() {
    let mut site = with_contractor("");
    site.reload(&policy("'外包'")).unwrap();
    site.settle();
    name_tag(&mut site, 6, "合作伙伴");
    assert_eq!(holders(&site), ["bo", "mei"]);
}

#[test]
fn a_deny_on_a_misspelt_or_deleted_tag_denies_everyone_and_is_a_problem() {
    let mut site = with_contractor(&policy("'外保'"));
    assert_eq!((holders(&site), unknown(&site)), (vec![], vec!["外保".into()]));
    for (written, subject) in [("'外包'", "外包"), ("6", "6")] {
        name_tag(&mut site, 6, "外包");
        site.reload(&policy(written)).unwrap();
        site.settle();
        assert!(holders(&site).contains(&"bo") && unknown(&site).is_empty(), "{written}");
        site.sandbox.seed(|| site.sandbox.delete_directory_tag(6));
        site.sync();
        assert_eq!((holders(&site), unknown(&site)), (vec![], vec![subject.into()]));
    }
}

#[test]
fn a_tag_made_just_before_the_reload_that_names_it_is_read_at_once() {
    let mut site = ready();
    site.sandbox.seed(|| site.sandbox.create_directory_tag(8, "新来"));
    site.reload(&policy("'新来'")).unwrap();
    site.pass(SECOND);
    assert_eq!((holders(&site).len(), unknown(&site)), (3, vec![]));
}

#[test]
fn every_kind_of_name_that_matches_nothing_is_listed_as_written_until_it_matches() {
    let mut site = ready();
    assert_eq!(site.problems(), NOTHING);
    site.reload(
        "[[org.grant]]\npermissions = ['p']\ndepartments = [2, 41]\ntags = ['茶回', 5]\nusers = ['MEI', 'Nobody']\n\
         [[org.deny]]\npermissions = ['p']\nall_departments = [3, 42]\n\
         [[org.dotted_line]]\ndepartment = 43\nalso_under = 44",
    )
    .unwrap();
    site.settle();
    assert_eq!(unknown(&site), ["41", "42", "43", "44", "Nobody", "茶回"]);
    happens(&mut site, |sandbox| {
        let hired = sandbox.add_staff("nobody", "新", &[3]);
        [hired, sandbox.create_department(41, 1, "新"), sandbox.staff_departs("mei")].concat()
    });
    assert_eq!(unknown(&site), ["42", "43", "44", "MEI", "茶回"]);
    site.reload("").unwrap();
    site.settle();
    assert_eq!(site.problems(), NOTHING);
}
