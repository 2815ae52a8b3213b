//! A made-up compute shader as SPIR-V text: the workload of SPIRV-Tools.

use fastrand::Rng;

const FUNCTIONS: u32 = 120;
const CONSTANTS: u32 = 32;

const ENTRY: &str = r#"OpCapability Shader
%glsl = OpExtInstImport "GLSL.std.450"
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %buffer
OpExecutionMode %main LocalSize 64 1 1
"#;

const TYPES: &str = "\
OpDecorate %words ArrayStride 4
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%pair = OpTypeVector %float 2
%words = OpTypeRuntimeArray %uint
%block = OpTypeStruct %words
%to_block = OpTypePointer StorageBuffer %block
%to_word = OpTypePointer StorageBuffer %uint
%to_local = OpTypePointer Function %uint
%entry = OpTypeFunction %void
%step = OpTypeFunction %uint %uint
%buffer = OpVariable %to_block StorageBuffer
";

/// Each updates the local `%x`. `@` makes names unique, `#` is a constant and `&` a callee.
const STATEMENTS: [&str; 5] = [
    "%a@ = OpLoad %uint %x
%b@ = OpIMul %uint %a@ #
%c@ = OpBitwiseXor %uint %b@ %a@
OpStore %x %c@",
    "%a@ = OpLoad %uint %x
%b@ = OpConvertUToF %float %a@
%c@ = OpCompositeConstruct %pair %b@ %half
%d@ = OpExtInst %float %glsl Length %c@
%e@ = OpConvertFToU %uint %d@
OpStore %x %e@",
    "%a@ = OpLoad %uint %x
%b@ = OpULessThan %bool %a@ #
OpSelectionMerge %end@ None
OpBranchConditional %b@ %then@ %end@
%then@ = OpLabel
%c@ = OpAccessChain %to_word %buffer %k0 %a@
%d@ = OpLoad %uint %c@ Aligned 4
OpStore %x %d@
OpBranch %end@
%end@ = OpLabel",
    "OpBranch %loop@
%loop@ = OpLabel
%a@ = OpLoad %uint %x
%b@ = OpUGreaterThan %bool %a@ #
OpLoopMerge %end@ %next@ None
OpBranchConditional %b@ %next@ %end@
%next@ = OpLabel
%c@ = OpShiftRightLogical %uint %a@ %k1
OpStore %x %c@
OpBranch %loop@
%end@ = OpLabel",
    "%a@ = OpLoad %uint %x
%b@ = OpFunctionCall %uint & %a@
OpStore %x %b@",
];

pub fn shader() -> String {
    let mut text = ENTRY.to_owned();
    text.extend((0..FUNCTIONS).map(|n| format!("OpName %f{n} \"step_{n}\"\n")));
    text += TYPES;
    text += "%half = OpConstant %float 0.5\n";
    text.extend((0..CONSTANTS).map(|n| format!("%k{n} = OpConstant %uint {n}\n")));
    text.extend((0..FUNCTIONS).map(function));
    let last = FUNCTIONS - 1;
    text + &format!(
        "%main = OpFunction %void None %entry\n%start = OpLabel\n\
         %result = OpFunctionCall %uint %f{last} %k1\nOpReturn\nOpFunctionEnd\n"
    )
}

fn function(n: u32) -> String {
    let mut rng = Rng::with_seed(n.into());
    // The first function has none before it to call.
    let kinds = STATEMENTS.len() - usize::from(n == 0);
    let statement = |index| {
        STATEMENTS[rng.usize(..kinds)]
            .replace('@', &format!("{n}_{index}"))
            .replace('#', &format!("%k{}", rng.u32(..CONSTANTS)))
            .replace('&', &format!("%f{}", rng.u32(..n.max(1))))
    };
    let body = (0..16).map(statement).collect::<Vec<_>>().join("\n");
    let text = format!(
        "%f{n} = OpFunction %uint None %step\n%in{n} = OpFunctionParameter %uint\n\
         %start{n} = OpLabel\n%x = OpVariable %to_local Function\nOpStore %x %in{n}\n{body}\n\
         %out{n} = OpLoad %uint %x\nOpReturnValue %out{n}\nOpFunctionEnd\n"
    );
    text.replace("%x", &format!("%x{n}"))
}
