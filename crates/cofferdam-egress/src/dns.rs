//! Answers queries from the rules alone. None is passed on, so a name can't carry data out.

use std::net::Ipv4Addr;

use cofferdam_policy::Host;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, OPCODE, Packet, PacketFlag, QTYPE, Question, RCODE, ResourceRecord, TYPE, header_buffer};

/// In seconds. Short, because a query is also what opens a newly allowed port.
const LIFETIME: u32 = 1;

/// `None` for a packet that deserves no reply.
pub(crate) fn reply(packet: &[u8], address_of: impl FnOnce(&Host) -> Option<Ipv4Addr>) -> Option<Vec<u8>> {
    if header_buffer::has_flags(packet, PacketFlag::RESPONSE).ok()? {
        return None;
    }
    let mut reply = Packet::new_reply(header_buffer::id(packet).ok()?);
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    let query = Packet::parse(packet).ok().filter(|query| query.opcode() == OPCODE::StandardQuery);
    reply.questions = query.map(|query| query.questions).filter(|asked| asked.len() == 1).unwrap_or_default();
    let code = match reply.questions.first() {
        Some(question) => match host_in(question).and_then(|host| address_of(&host)) {
            Some(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
                let answer = ResourceRecord::new(question.qname.clone(), CLASS::IN, LIFETIME, RData::A(address.into()));
                reply.answers.push(answer);
                RCODE::NoError
            }
            Some(_) => RCODE::NoError,
            None => RCODE::NameError,
        },
        None => RCODE::FormatError,
    };
    *reply.rcode_mut() = code;
    reply.build_bytes_vec_compressed().ok()
}

/// Reverse look-ups and service records name no host that anyone would want to allow.
fn host_in(question: &Question<'_>) -> Option<Host> {
    let labels: Vec<&[u8]> = question.qname.as_bytes().collect();
    let host: Host = String::from_utf8(labels.join(&b'.')).ok()?.parse().ok()?;
    let is_host = host.address().is_none() && !host.as_str().starts_with('_') && !host.as_str().ends_with(".arpa");
    is_host.then_some(host)
}
